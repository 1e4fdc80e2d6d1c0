"""Parses XML with the line of each element, for messages."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from yolotune.data.problems import UnusableError
from yolotune.data.tree import Tree

MAX_XML_BYTES = 1 << 30


class Node(Element):
    line = 0

    def word(self, path: str) -> str:
        return (self.findtext(path) or "").strip()


def parse(tree: Tree, path: str) -> Node:
    """Tags come out in lower case, and without a namespace prefix."""
    builder = TreeBuilder(element_factory=Node)
    parser = expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        node = builder.start(tag.rpartition(":")[2].lower(), attributes)
        assert isinstance(node, Node)
        node.line = parser.CurrentLineNumber

    def refuse_entities(*_: object) -> None:
        message = "it declares an XML entity, which labels never need. Remove the DOCTYPE."
        raise UnusableError("malformed", tree.name(path), message, parser.CurrentLineNumber)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2].lower())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entities
    try:
        parser.Parse(tree.read(path, MAX_XML_BYTES), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        message = f"this is not valid XML: {str(error).partition(':')[0]}."
        raise UnusableError("malformed", tree.name(path), message, getattr(error, "lineno", None)) from error
    root = builder.close()
    assert isinstance(root, Node)
    return root


def children(node: Node, path: str) -> list[Node]:
    return [child for child in node.iterfind(path) if isinstance(child, Node)]
