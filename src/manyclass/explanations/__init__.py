"""Why a model gave a row its class, and what marks each class."""
