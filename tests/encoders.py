"""Tiny encoders with random weights, pictures to give them, and a hub on this machine that serves them."""

import contextlib
import hashlib
import json
import threading
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.support import FILLER, TOPICS

# Only the encoder knows that these mean the same as the topics' own words.
SYNONYMS = {"card": "visa", "pin": "passcode", "refund": "reimburse"}
WORDS = ["[UNK]", "[CLS]", *dict.fromkeys([*FILLER, *(word for own in TOPICS.values() for word in own)])]
WORDS += SYNONYMS.values()
WIDTH = 12


def word_vectors(seed=0):
    table = np.random.default_rng(seed).normal(size=(len(WORDS), WIDTH)).astype(np.float32)
    for axis, (topic, words) in enumerate(TOPICS.items()):
        table[[WORDS.index(word) for word in (*words, SYNONYMS[topic])], axis] += 12
    return table


def token_vectors(text, most=16):
    """What the graph below computes. Each token sees those after it, so padding would show."""
    ids = [1, *(WORDS.index(word) if word in WORDS else 0 for word in text.split())][:most]
    rows = word_vectors()[ids]
    return rows + 0.1 * np.cumsum(rows[::-1], axis=0)[::-1]


def write_text_encoder(folder, seed=0, **settings):
    """`settings` are further JSON files, by their names without the extension; `pooling` is that of the step."""
    from onnx import TensorProto, helper, numpy_helper, save
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    (folder / "onnx").mkdir(parents=True)
    tokeniser = Tokenizer(models.WordLevel({word: code for code, word in enumerate(WORDS)}, "[UNK]"))
    tokeniser.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokeniser.post_processor = processors.TemplateProcessing(single="[CLS] $A", special_tokens=[("[CLS]", 1)])
    tokeniser.enable_padding(length=30)
    tokeniser.save(str(folder / "tokenizer.json"))
    constants = {"table": word_vectors(seed), "axis": np.array(1), "tenth": np.array(0.1, np.float32)}
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "input_ids"], ["rows"]),
            helper.make_node("CumSum", ["rows", "axis"], ["sums"], reverse=1),
            helper.make_node("Mul", ["sums", "tenth"], ["context"]),
            helper.make_node("Add", ["rows", "context"], ["last_hidden_state"]),
        ],
        "tiny",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["n", "t"])
            for name in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["n", "t", WIDTH])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), folder / "onnx/model.onnx"
    )
    for name, content in ({"config": {"max_position_embeddings": 16}} | settings).items():
        path = folder / ("1_Pooling/config.json" if name == "pooling" else f"{name}.json")
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(content))
    return folder


def write_sentence_model(folder, *steps, pooling=None, seed=0, **settings):
    """A tiny BERT as sentence-transformers saves it, with `steps` after its pooling. `settings` are the model's."""
    import torch
    import transformers
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    torch.manual_seed(seed)
    words = [*WORDS, "[SEP]", "[PAD]", "[MASK]", "query", ":"]
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8, "max_position_embeddings": 16}
    bert = transformers.BertModel(
        transformers.BertConfig(vocab_size=len(words), hidden_size=WIDTH, initializer_range=0.1, **sizes)
    )
    bert.embeddings.word_embeddings.weight.data[: len(WORDS)] = torch.from_numpy(word_vectors())
    bert.save_pretrained(folder)
    vocabulary = {word: code for code, word in enumerate(words)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    modules = [Transformer(str(folder)), Pooling(WIDTH, **pooling or {}), *steps]
    SentenceTransformer(modules=modules, device="cpu", **settings).save(str(folder), create_model_card=False)
    return folder


def export_to_onnx(folder, outputs=("token_embeddings",)):
    """Add a graph to a model of sentence-transformers. With the output "sentence_embedding", it has all the steps."""
    import torch
    from sentence_transformers import SentenceTransformer

    class Graph(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = SentenceTransformer(str(folder), device="cpu", model_kwargs={"attn_implementation": "eager"})

        def forward(self, input_ids, attention_mask):
            features = self.model({"input_ids": input_ids, "attention_mask": attention_mask})
            return tuple(features[name] for name in outputs)

    inputs = {name: torch.ones(2, 5, dtype=torch.long) for name in ("input_ids", "attention_mask")}
    (folder / "onnx").mkdir()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Graph().eval(),
            tuple(inputs.values()),
            folder / "onnx/model.onnx",
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in inputs},
            dynamo=False,  # the newer exporter needs another package
        )
    return folder


def only_onnx(folder):
    """Delete the safetensors, so that nothing but the graph can give the vectors."""
    for path in list(folder.rglob("*.safetensors")):
        path.unlink()
    return folder


def move_weights_out(folder, location):
    """Put the weights of a graph in a file of their own."""
    import onnx

    path = folder / "onnx/model.onnx"
    (path.parent / location).parent.mkdir(exist_ok=True)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=location, size_threshold=100)
    return folder


def update_json(path, **settings):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def library_vectors(model, texts, prompt=None):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(model), device="cpu").encode(texts, prompt=prompt)


def write_image_encoder(folder, kind="Dinov2Model"):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 16, "patch_size": 4}
    architecture = getattr(transformers, kind)
    if kind == "CLIPModel":
        config = transformers.CLIPConfig(vision_config=sizes, text_config=sizes | {"vocab_size": 9}, projection_dim=8)
    else:
        config = architecture.config_class(**sizes, initializer_range=0.5)
    architecture(config).save_pretrained(folder)
    preparation = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 16}, "crop_size": 16}
    (folder / "preprocessor_config.json").write_text(json.dumps(preparation))
    return folder


SHAPES = {"disc": "red", "square": "green", "wedge": "blue"}


def picture(shape, seed=0):
    random = np.random.default_rng(seed)
    width, height = random.integers(40, 70, 2).tolist()
    image = Image.new("RGB", (width, height), tuple(random.integers(200, 256, 3).tolist()))
    left, top, right, bottom = (*random.integers(3, 10, 2).tolist(), width - 6, height - 6)
    pen = ImageDraw.Draw(image)
    if shape == "wedge":
        pen.polygon([(left, top), (right, top), (left, bottom)], SHAPES[shape])
    else:
        (pen.ellipse if shape == "disc" else pen.rectangle)((left, top, right, bottom), SHAPES[shape])
    return image


def write_photos(folder, count=6, seed=0):
    """A subfolder for each shape. Returns the paths."""
    paths = []
    for shape in SHAPES:
        (Path(folder) / shape).mkdir(parents=True)
        for number in range(count):
            paths.append(Path(folder) / shape / f"{number}.{('png', 'JPG', 'webp')[number % 3]}")
            picture(shape, 100 * seed + number).save(paths[-1])
    return paths


@contextlib.contextmanager
def hub_of(repositories, asked):
    """`repositories` maps a name to its commits and their folders, the newest last. `asked` gets each request."""

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.command, self.path))
            steps = self.path.partition("?")[0].removeprefix("/api/models").strip("/").split("/")
            commits, revision = repositories.get("/".join(steps[:2]), {}), (steps[3:4] or ["main"])[0]
            commit = [*commits][-1] if commits and revision == "main" else revision
            if commit not in commits:
                return self.send_error(404)
            if self.path.startswith("/api/"):
                files = [path.relative_to(commits[commit]) for path in commits[commit].rglob("*") if path.is_file()]
                listing = [{"rfilename": path.as_posix()} for path in files]
                body = json.dumps({"id": "/".join(steps[:2]), "sha": commit, "siblings": listing}).encode()
            else:
                body = commits[commit].joinpath(*steps[4:]).read_bytes()
            self.send_response(200)
            headers = {"Content-Length": len(body), "X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
