"""Message classes from .proto texts, by protoc and the Protobuf library."""

import tempfile
from importlib.resources import files
from pathlib import Path

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc


def descriptor_set(sources):
    """`sources` has each file's text by its name. The last imports the others."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in sources.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        paths = [f"-I{folder}", f"-I{files('grpc_tools') / '_proto'}"]
        assert not protoc.main(["", *paths, "--include_imports", f"-o{folder}/set", [*sources][-1]])
        return Path(folder, "set").read_bytes()


def classes(content):
    """Gives the class of a message in a descriptor set, by its full name."""
    pool = descriptor_pool.DescriptorPool()
    for file in FileDescriptorSet.FromString(content).file:
        pool.Add(file)
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
