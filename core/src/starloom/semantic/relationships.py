"""Makes each report relationship an equality of two single fields."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from starloom import names
from starloom.compile.matching import Match
from starloom.datatypes import TEXT, DataType
from starloom.model import paths
from starloom.model.paths import Hop
from starloom.plugin.relation import Guard
from starloom.semantic.drafts import KNOWN, Draft, Drafts, Recipe
from starloom.semantic.model import Relationship
from starloom.semantic.star import OWN, Star
from starloom.sql import trees
from starloom.sql.trees import Node, template

# In a key that is made of text, `~` escapes, so that no values can give these two.
_UNKNOWN_KEY, _NULL_PART = "~?", "~0"


def relate(drafts: Drafts) -> None:
    model = drafts.model
    hops = [
        paths.hop(model, pipeline, name)
        for pipeline, _ in drafts.of_pipelines()
        for name, each in model.pipelines[pipeline].relationships.items()
        if each.report
    ]
    for target in {hop.target for hop in hops if hop.relationship.unmatched == "unknown"}:
        _add_unknown_member(drafts, drafts.named(target))
    for hop in hops:
        known = len(drafts.relationships)
        with drafts.catching(*hop.at):
            drafts.relationships.append(_Keys(drafts, hop).relationship())
        drafts.has_all_relationships &= len(drafts.relationships) > known
    for table, name in dict.fromkeys((each.to, each.to_field) for each in drafts.relationships):
        _guard_against_near_keys(drafts, drafts[table], name)


def _add_unknown_member(drafts: Drafts, table: Draft) -> None:
    assert table.pipeline
    member = drafts.model.pipelines[table.pipeline].unknown_member or {}
    scope, values = drafts.compiler.scope(table.pipeline), []
    for column in table.result.columns:
        value: Node = exp.Null()
        if name := names.find(column.name, member):
            with drafts.catching("pipelines", table.pipeline, "unknown_member", name):
                value = scope.literal(member[name], column.type)
        values.append(trees.named(trees.cast(value, column.type), column.name))
    typed = [
        trees.named(trees.cast(c.ref(), c.type), c.name) if c.type.kind == "null" else c.name
        for c in table.result.columns
    ]
    rows = trees.select([*typed, trees.named(exp.true(), KNOWN)], table.source(OWN))
    unknown = exp.Select(expressions=[*values, trees.named(exp.false(), KNOWN)])
    table.query = exp.union(rows, unknown, distinct=False, copy=False)
    table.has_unknown_member = True


class _Keys:
    def __init__(self, drafts: Drafts, hop: Hop) -> None:
        self._drafts, self._hop = drafts, hop
        self._own, self._related = drafts.named(hop.owner), drafts.named(hop.target)
        related, scope = self._related.result, drafts.compiler.scope(hop.owner)
        self._match = Match(hop, self._own.result, OWN, related, f"found by {hop.name}", scope)
        drafts.reads_clock |= scope.reads.clock
        self._identity = list(related.key) if related.unique else self._match.related_columns

    def relationship(self) -> Relationship:
        hop, own, related = self._hop, self._own, self._related
        self._check_types()
        by_related = {theirs.name: mine for mine, theirs in self._match.pairs}
        is_direct = (
            self._match.is_plain
            and not self._match.collations
            and hop.relationship.unmatched != "unknown"
            and len(self._match.pairs) == len(self._identity)
            and by_related.keys() == set(self._identity)
            and all(_is_alike(mine.type, theirs.type) for mine, theirs in self._match.pairs)
        )
        is_single = len(self._identity) == 1 and not related.has_unknown_member
        is_single &= is_direct or not related.result.nullable_key
        to_field = self._identity[0] if is_single else self._related_key()
        pairs = [(by_related[name].name, name) for name in self._identity if is_direct]
        if is_direct and is_single:
            field = pairs[0][0]
        else:
            field = self._own_key([mine for mine, _ in pairs], to_field, is_single)
        is_active = hop.relationship.active and own is not related
        made = Relationship(hop.name, own.name, field, related.name, to_field, is_active)
        if self._match.is_plain:
            self._drafts.equal[made] = [(a.name, b.name) for a, b in self._match.pairs]
        if is_direct and not related.has_unknown_member:
            self._drafts.direct.add(made)
        if not related.result.unique:
            self._drafts.guards.append(_repeats(related, self._identity, hop))
            self._drafts.join_guards[made] = self._guards()
        return made

    def _check_types(self) -> None:
        diagnostics, hop = self._drafts.diagnostics, self._hop
        for mine, theirs in self._match.pairs:
            said = f"'{mine.name}' is {mine.type}, but '{theirs.name}' of '{hop.target}' is "
            said += str(theirs.type)
            if "null" in (mine.type.kind, theirs.type.kind) or _is_alike(mine.type, theirs.type):
                continue
            if mine.type.is_moment and "date" in (mine.type.kind, theirs.type.kind):
                diagnostics.error(
                    f"{said}, so only a time at midnight would match. Match on a calculation "
                    "such as cast(... as date).",
                    (*hop.at, "match"),
                )
            else:
                diagnostics.warn(
                    f"{said}. BI tools need one type on both sides, so they get a further key. "
                    "Declare the same type in `types`.",
                    (*hop.at, "match"),
                )

    def _related_key(self) -> str:
        related, identity = self._related, self._identity

        def build(star: Star) -> Node:
            key = _text_key([star.own(name) for name in identity], with_nulls=True)
            if not related.has_unknown_member:
                return key
            return template(
                "CASE WHEN :known THEN :key ELSE :unknown END",
                known=star.own(KNOWN),
                key=key,
                unknown=_UNKNOWN_KEY,
            )

        recipe = Recipe(build, frozenset((related.name, name) for name in identity))
        return related.add(f"{related.name} Key", TEXT, recipe, same=("key", *identity))

    def _own_key(self, equal: Sequence[str], to_field: str, is_single: bool) -> str:
        """From the columns that are `equal` to the related key, or else from the row it finds."""
        match, hop = self._match, self._hop

        def build(star: Star) -> Node:
            if equal:
                return _text_key([star.own(name) for name in equal], with_nulls=False)
            star.join(match.alias, lambda: match.join(star.rows()))
            parts: list[Node] = [trees.column(name, match.alias) for name in self._identity]
            if is_single:
                return parts[0]
            is_found = trees.any_of(
                template(":part IS NOT NULL", part=trees.column(name, match.alias))
                for name in dict.fromkeys([*self._identity, *match.related_columns])
            )
            key = exp.case().when(is_found, _text_key(parts, with_nulls=True))
            if hop.relationship.unmatched == "unknown":
                return key.when(match.is_unmatched(), trees.literal(_UNKNOWN_KEY))
            return key

        reads = {(self._own.name, name) for name in match.own_columns}
        reads |= {(self._related.name, name) for name in self._identity}
        recipe = Recipe(build, frozenset(reads), self._guards())
        return self._own.add(f"{hop.name} Key", self._related.fields[to_field].type, recipe)

    def _guards(self) -> list[Guard]:
        return self._match.guards_against_several(trees.select([], self._own.result.source(OWN)))


def _is_alike(one: DataType, other: DataType) -> bool:
    return (one.kind, one.scale) == (other.kind, other.scale) and one.kind != "null"


def _text_key(parts: list[Node], with_nulls: bool) -> Node:
    texts = [
        template("replace(replace(:text, '~', '~~'), '|', '~|')", text=trees.cast(part, TEXT))
        for part in parts
    ]
    if with_nulls:
        texts = [template("coalesce(:text, :null)", text=each, null=_NULL_PART) for each in texts]
    return reduce(
        lambda left, right: template(":left || '|' || :right", left=left, right=right), texts
    )


def _repeats(table: Draft, columns: list[str], hop: Hop) -> Guard:
    count = exp.Count(this=exp.Star())
    query = table.result.select(columns).group_by(*map(trees.column, columns))
    problem = f"BI tools need each row of '{table.name}' only once, but values repeat"
    query = query.having(template(":n > 1", n=count))
    return Guard(problem, query, "Give it a key.", "warning", hop.at)


def _guard_against_near_keys(drafts: Drafts, table: Draft, name: str) -> None:
    parts = [part for _, part in table.recipes[name].reads] if name in table.recipes else [name]
    if all(table.fields[part].type.kind != "text" for part in parts):
        return
    assert table.pipeline
    key = trees.column(name)
    ends = {"one": exp.Min(this=key.copy()), "another": exp.Max(this=key.copy())}
    query = trees.select(
        [trees.named(end.copy(), title) for title, end in ends.items()],
        Star(drafts, table).select_fields([name]),
    )
    query = query.group_by(template("lower(rtrim(:key))", key=key))
    drafts.guards.append(
        Guard(
            f"Keys of '{table.name}' differ only by letter case or spaces at the end, and BI "
            "tools take them for one",
            query.having(template(":one <> :another", **ends)),
            "Give them one spelling in a step.",
            "warning",
            ("pipelines", table.pipeline, "key"),
        )
    )
