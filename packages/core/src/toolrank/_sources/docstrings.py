"""A docstring, split into what it says of each parameter and what it says of the function."""

import re
import textwrap

import docstring_parser
from docstring_parser import DocstringStyle

_PARAMETERS = r"Args|Arguments|Attributes|Params|(?:Other )?Parameters|Keyword Arg(?:ument)?s"
_TITLE = rf"(?:(?P<parameters>{_PARAMETERS})|Returns?|Yields?|Raises|Exceptions)"
_INDENTED = r"(?:\n*[ \t]+\S.*\n)"
_FIELD = r"param|parameter|arg|argument|key|keyword|type|returns?|rtype|raises?|yields?|ytype"
# Each ends where its indentation does, so that a closing paragraph is not taken for a part of it.
_GOOGLE = re.compile(rf"^{_TITLE}:[ \t]*\n(?P<body>{_INDENTED}+)", re.M | re.I)
_NUMPY = re.compile(
    rf"^{_TITLE}[ \t]*\n-{{3,}}[ \t]*\n"
    rf"(?P<body>(?:(?:\n*\*{{0,2}}\w+(?:, *\w+)*(?: *:.*)?\n|\S.*\n)(?!---){_INDENTED}*)+)",
    re.M | re.I,
)
_FIELDS = re.compile(rf"^(?P<parameters>[:@])(?:{_FIELD})\b[^:\n]*:.*\n{_INDENTED}*", re.M)
_OPENING_SECTION = re.compile(rf"\A({_TITLE}:\n)(?P<body>(?:\S.*\n{_INDENTED}*)+)", re.I)


def read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """All the text but the sections on parameters, results and exceptions; and each parameter's own."""
    described: dict[str, str] = {}

    def take(section: re.Match[str], alone: str, style: DocstringStyle) -> str:
        if not section["parameters"]:
            return ""
        try:
            parsed = docstring_parser.parse(f"Summary.\n\n{alone}", style)
        except docstring_parser.ParseError:
            return section[0]
        for parameter in parsed.params:
            for name in parameter.arg_name.split(",") if parameter.description else ():
                described[name.strip()] = str(parameter.description)
        return ""

    def take_field(field: re.Match[str]) -> str:
        return take(field, f":{field[0][1:]}", DocstringStyle.REST)

    # A section that starts right after the quotes loses its indentation when the docstring is cleaned.
    text = _OPENING_SECTION.sub(lambda found: found[1] + textwrap.indent(found["body"], "    "), f"{text}\n")
    text = _GOOGLE.sub(lambda found: take(found, f"Args:\n{found['body']}", DocstringStyle.GOOGLE), text)
    text = _NUMPY.sub(
        lambda found: take(found, f"Parameters\n----------\n{found['body']}", DocstringStyle.NUMPYDOC), text
    )
    return re.sub(r"\n{3,}", "\n\n", _FIELDS.sub(take_field, text)).strip(), described
