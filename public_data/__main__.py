import sys

try:
    from public_data.command import run

    sys.exit(run(sys.argv[1:]))
except ModuleNotFoundError as error:
    sys.exit(f"Error: {error.name} is not installed. In the clone, run: pip install '.[data]'")
except KeyboardInterrupt:
    sys.exit(130)
