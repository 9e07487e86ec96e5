"""Reads the types and entity sets out of a `$metadata` document (CSDL, as XML)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from starloom import DataType, SourceError
from starloom.batches import limits
from starloom_rest.response import Response

JSON, TEXT = DataType("json"), DataType("text")
INTEGER_BITS = {"Edm.Byte": 8, "Edm.SByte": 7, "Edm.Int16": 15, "Edm.Int32": 31, "Edm.Int64": 63}
_MOST_DIGITS = 38
_NAMED = ("EntityType", "ComplexType", "EnumType", "TypeDefinition", "Association")
_TYPES = {
    **dict.fromkeys(INTEGER_BITS, DataType("integer")),
    **dict.fromkeys(["Edm.String", "Edm.Guid", "Edm.Duration", "EnumType"], TEXT),
    **dict.fromkeys(["Edm.Single", "Edm.Double"], DataType("float")),
    "Edm.Boolean": DataType("boolean"),
    "Edm.Binary": DataType("binary"),
    "Edm.Date": DataType("date"),
    "Edm.TimeOfDay": DataType("time"),
    "Edm.DateTimeOffset": DataType("timestamptz"),
    "Edm.DateTime": DataType("timestamp"),
    "Edm.Time": DataType("time"),
}
_LITERALS_OF_VERSION_2 = {
    "Edm.Int64": "{}L",
    "Edm.Decimal": "{}M",
    "Edm.Guid": "guid'{}'",
    "Edm.DateTime": "datetime'{}'",
    "Edm.DateTimeOffset": "datetimeoffset'{}'",
}
_SAP = "{http://www.sap.com/Protocols/SAPData}"
_VERSION = "{http://schemas.microsoft.com/ado/2007/08/dataservices/metadata}DataServiceVersion"


@dataclass(frozen=True)
class Property:
    name: str
    edm: str
    type: DataType | None
    """This is None for a decimal whose precision must be inferred from its values."""
    nullable: bool = True
    description: str | None = None
    members: dict[str, Property] = field(default_factory=dict)
    """The properties of a complex type."""
    literal: str = "{}"
    """The template of a literal in `$filter`."""


@dataclass(frozen=True)
class Navigation:
    name: str
    target: str
    is_collection: bool
    constraints: dict[str, str]
    """Maps each property of this entity to the matching property of the target."""


@dataclass(frozen=True)
class EntitySet:
    type: str
    bindings: dict[str, str] = field(default_factory=dict)
    """Maps each navigation property to the entity set that it leads to."""


class Metadata:
    """Types are resolved on demand, because Dynamics has thousands."""

    def __init__(self, response: Response) -> None:
        root = _parsed(response)
        self.version = _version(root, response)
        self._types: dict[str, Element] = {}
        self._namespaces: dict[str, str] = {}
        schemas = root.findall("{*}DataServices/{*}Schema")
        for schema in schemas:
            namespace = schema.get("Namespace", "")
            self._namespaces[schema.get("Alias", namespace)] = namespace
            for element in schema:
                if _tag(element) in _NAMED:
                    self._types[f"{namespace}.{element.get('Name')}"] = element
        self.namespaces = set(self._namespaces.values())
        for annotations_element in root.findall("{*}DataServices/{*}Schema/{*}Annotations"):
            self._attach(annotations_element)
        self.sets = {
            each.get("Name", ""): EntitySet(
                self._qualified(each.get("EntityType", "")),
                _pairs(each, "NavigationPropertyBinding", "Path", "Target"),
            )
            for schema in schemas
            for each in schema.iterfind("{*}EntityContainer/{*}EntitySet")
        }

    def properties(self, type_name: str) -> dict[str, Property]:
        return self._members((type_name,), iter(range(limits.COLUMNS)))

    def key(self, type_name: str) -> tuple[str, ...]:
        parts = self._inherited(type_name, "{*}Key/{*}PropertyRef")
        return tuple(dict.fromkeys(part.get("Name", "").replace("/", "_") for part in parts))

    def navigations(self, type_name: str) -> list[Navigation]:
        elements = self._inherited(type_name, "{*}NavigationProperty")
        if self.version == 2:
            return [found for each in elements for found in self._by_association(each)]
        return [
            Navigation(
                each.get("Name", ""),
                self._qualified(each.get("Type", "").removeprefix("Collection(").rstrip(")")),
                each.get("Type", "").startswith("Collection("),
                _pairs(each, "ReferentialConstraint", "Property", "ReferencedProperty"),
            )
            for each in elements
        ]

    def description(self, type_name: str) -> str | None:
        return _description(self._types[type_name])

    def _attach(self, annotations_element: Element) -> None:
        """Attach annotations that are written apart from what they describe."""
        type_name, _, member = annotations_element.get("Target", "").partition("/")
        if (element := self._types.get(self._qualified(type_name))) is not None:
            targets = [each for each in element if each.get("Name") == member]
            if not member:
                targets = [element]
            for target in targets:
                target.extend(annotations_element)

    def _by_association(self, navigation: Element) -> Iterator[Navigation]:
        """Version 2 describes both ends of a relationship in an element of its own."""
        association = self._types.get(self._qualified(navigation.get("Relationship", "")))
        if association is None:
            return
        own = _constraint_columns(association, "Dependent", navigation.get("FromRole"))
        related = _constraint_columns(association, "Principal", navigation.get("ToRole"))
        for end in association.iterfind("{*}End"):
            if end.get("Role") == navigation.get("ToRole"):
                yield Navigation(
                    navigation.get("Name", ""),
                    self._qualified(end.get("Type", "")),
                    end.get("Multiplicity") == "*",
                    dict(zip(own, related, strict=False)),
                )

    def _qualified(self, name: str) -> str:
        namespace, _, own = name.rpartition(".")
        return f"{self._namespaces.get(namespace, namespace)}.{own}"

    def _inherited(self, type_name: str, path: str) -> list[Element]:
        """Return the matching elements of the base types, and then its own."""
        line: list[Element] = []
        name: str | None = type_name
        while name:
            element = self._types.get(self._qualified(name))
            if element is None or element in line:
                raise SourceError(f"The service's $metadata does not define the type '{name}'.")
            line.insert(0, element)
            name = element.get("BaseType")
        return [found for element in line for found in element.iterfind(path)]

    def _members(self, within: tuple[str, ...], column_count: Iterator[int]) -> dict[str, Property]:
        if len(within) > limits.NESTING:
            raise limits.too_deep()
        members = (
            self._property(each, within, column_count)
            for each in self._inherited(within[-1], "{*}Property")
        )
        return {member.name: member for member in members if member.edm != "Edm.Stream"}

    def _property(
        self, element: Element, within: tuple[str, ...], column_count: Iterator[int]
    ) -> Property:
        limits.check_columns(next(column_count, limits.COLUMNS) + 1)
        edm, facets, members = self._qualified(element.get("Type", "")), element.attrib, {}
        if (definition := self._types.get(edm)) is not None:
            if _tag(definition) == "ComplexType":
                members = {} if edm in within else self._members((*within, edm), column_count)
            else:
                facets = definition.attrib | facets
                edm = "EnumType" if _tag(definition) == "EnumType" else facets["UnderlyingType"]
        is_day = edm == "Edm.DateTime" and element.get(f"{_SAP}display-format") == "Date"
        type_ = _TYPES.get("Edm.Date" if is_day else edm, JSON)
        return Property(
            element.get("Name", ""),
            edm,
            _decimal(facets) if edm == "Edm.Decimal" else type_,
            element.get("Nullable") != "false",
            _description(element),
            members,
            _LITERALS_OF_VERSION_2.get(edm, "{}") if self.version == 2 else "{}",
        )


def _constraint_columns(association: Element, tag: str, role: str | None) -> list[str]:
    sides = association.iterfind("{*}ReferentialConstraint/{*}" + tag)
    return [part.get("Name", "") for side in sides if side.get("Role") == role for part in side]


def _parsed(response: Response) -> Element:
    advice = "`url` must be the root of an OData service."
    try:
        root: Element = fromstring(response.content, forbid_dtd=True)
    except (ParseError, DefusedXmlException, LookupError, ValueError):
        raise SourceError(f"{response}, which is not XML without a DOCTYPE. {advice}") from None
    if _tag(root) != "Edmx":
        raise SourceError(f"{response}, which does not describe a service. {advice}")
    return root


def _version(root: Element, response: Response) -> int:
    """Version 1 is read as version 2, which is a superset of it."""
    if root.get("Version", "").startswith("4."):
        return 4
    if any(each.get(_VERSION) in ("1.0", "2.0") for each in root):
        return 2
    raise SourceError(
        f"{response.place} describes a service of an older OData version than 4 that is not 2. The "
        "type `rest` can read it."
    )


def _decimal(facets: dict[str, str]) -> DataType | None:
    precision, scale = facets.get("Precision", ""), facets.get("Scale", "")
    if precision.isdecimal() and scale.isdecimal():
        fits = int(scale) <= int(precision) and 0 < int(precision) <= _MOST_DIGITS
        return DataType("decimal", int(precision), int(scale)) if fits else None
    return None


def _description(element: Element) -> str | None:
    """Fall back to a label, because SAP's services seldom have more."""
    texts = {
        each.get("Term", "").rpartition(".")[2]: each.get("String") or each.findtext("{*}String")
        for each in reversed(element.findall("{*}Annotation"))
    }
    found = [
        texts.get("Description"),
        element.findtext("{*}Documentation/{*}Summary"),
        texts.get("QuickInfo") or element.get(f"{_SAP}quickinfo"),
        texts.get("Label") or element.get(f"{_SAP}label"),
    ]
    return next(filter(None, found), None)


def _pairs(element: Element, tag: str, key: str, value: str) -> dict[str, str]:
    return {each.get(key, ""): each.get(value, "") for each in element.iterfind("{*}" + tag)}


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
