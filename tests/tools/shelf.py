"""A Library with no village around it, and files to put in it."""

import io
import json
from contextlib import asynccontextmanager

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.stage import HandClock
from village.core.errors import Refused
from village.runtime.client import Origin
from village.settings.briefs import ToolsBrief
from village.settings.groups import Settings
from village.tools.library.setup import LibrarySetup
from village.tools.schemas.base import SCOPES
from village.tools.service import Tools
from village.tools.store import ToolsStore
from village.tools.users import User

COLOURS = ("red", "green", "blue")


class Shelf:
    def __init__(self, folder):
        self.notes, self.documents, self.state = (folder / name for name in ("notes", "documents", "state"))
        self.clock = HandClock()
        for place in (self.notes, self.documents):
            place.mkdir(exist_ok=True)

    @asynccontextmanager
    async def open(self, **keys):
        settings = Settings(**keys)
        wanted, brief = (
            LibrarySetup(settings, settings, self.state, self.notes, self.documents),
            ToolsBrief(**dict(settings)),
        )
        self.tools = Tools(wanted, lambda: brief, store := ToolsStore(self.state, self.clock, None))
        try:
            yield self
        finally:
            await self.tools.close()
            await store.close()

    def put(self, files, below=None):
        for path, content in files.items():
            (place := (below or self.notes) / path).parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(content.encode() if isinstance(content, str) else content)

    def text(self, path):
        return (self.notes / path).read_bytes().decode()

    async def call(self, tool, /, key=None, **arguments):
        user = User("operator", "operator", frozenset(SCOPES), Origin(key=key))
        return (await self.tools.use(tool, arguments, user)).model_dump()

    async def do(self, operation, **arguments):
        return await self.call(f"library_{operation}", **arguments)

    async def refusal(self, operation, **arguments):
        with pytest.raises(Refused) as refused:
            await self.do(operation, **arguments)
        return str(refused.value)

    async def edit(self, path, old, new):
        return await self.do("edit", path=path, old=old, new=new, version=(await self.do("read", path=path))["version"])

    async def links(self, query="", **arguments):
        return [hit["link"] for hit in (await self.do("search", query=query, **arguments))["items"]]

    def audit(self):
        return [json.loads(line) for line in (self.state / "library-audit.jsonl").read_text().splitlines()]


def pdf(*pages, password=None):
    """A page is its words, or a colour that fills it."""
    writer, file = PdfWriter(), io.BytesIO()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(name): NameObject(value) for name, value in font.items()})
    for words in pages:
        page, stream = writer.add_blank_page(600, 300), ContentStream(None, None)
        page[NameObject("/Resources")][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
        fill = " ".join(str(int(words == colour)) for colour in COLOURS) + " rg 0 0 600 300 re f"
        stream.set_data((fill if words in COLOURS else f"BT /F 14 Tf 20 150 Td ({words}) Tj ET").encode())
        page.replace_contents(stream)
    if password:
        writer.encrypt(password, algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def png(colour, size=(90, 60)):
    Image.new("RGB", size, colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def colour_model(folder):
    """Files in CLIP's form. A picture's vector is its mean colour, and a colour's name has that colour's."""
    import onnx  # at the top, it would slow the start of every worker

    make, kinds = onnx.helper, onnx.TensorProto
    (folder / "onnx").mkdir(parents=True)
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(("?", *COLOURS))}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "?", "model_max_length": 8}))
    prepared = {"do_center_crop": True, "crop_size": 32, "image_mean": [0, 0, 0], "image_std": [1, 1, 1]}
    (folder / "preprocessor_config.json").write_text(json.dumps(prepared))
    table = make.make_tensor("table", kinds.FLOAT, [4, 3], [0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1])
    look_up = make.make_node("Gather", ["table", "input_ids"], ["rows"])
    for part, given, before, mean, tables in (
        ("text", ("input_ids", kinds.INT64, [1, 8]), [look_up], ("rows", "text_embeds", [1]), [table]),
        ("vision", ("pixel_values", kinds.FLOAT, [1, 3, 32, 32]), [], ("pixel_values", "image_embeds", [2, 3]), []),
    ):
        nodes = [*before, make.make_node("ReduceMean", [mean[0]], [mean[1]], axes=mean[2], keepdims=0)]
        ends = [make.make_tensor_value_info(*given)], [make.make_tensor_value_info(mean[1], kinds.FLOAT, [1, 3])]
        model = make.make_model(
            make.make_graph(nodes, part, *ends, tables), opset_imports=[make.make_opsetid("", 13)], ir_version=8
        )
        onnx.save(model, folder / f"onnx/{part}_model.onnx")
    return folder
