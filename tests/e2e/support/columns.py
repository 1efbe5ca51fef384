"""Seeded random Arrow types and values, and their spelling as weir's columns for test tools."""

import math
import random
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pyarrow as pa

FLAT, CONSTANT, DICTIONARY = range(3)
DECIMAL, STRUCT, ARRAY, MAP = 7, 16, 17, 18  # as type_kind_t numbers them
KINDS = {
    pa.bool_(): 0,
    pa.int8(): 1,
    pa.int16(): 2,
    pa.int32(): 3,
    pa.int64(): 4,
    pa.float32(): 5,
    pa.float64(): 6,
    pa.date32(): 8,
    pa.timestamp("us", "UTC"): 9,
    pa.timestamp("us"): 10,
    pa.string(): 11,
    pa.binary(): 12,
}
LEAF_TYPES = [*KINDS, *(pa.decimal128(digits, 2) for digits in (3, 9, 10, 18, 19, 38))]

Maker = Callable[[], Any]


def random_field(rng: random.Random, name: str, depth: int) -> pa.Field:
    shape = rng.choice(["leaf", "leaf", "struct", "array", "map"]) if depth else "leaf"
    if shape == "struct":
        kind = pa.struct([random_field(rng, f"f{n}", depth - 1) for n in range(rng.randint(1, 3))])
    elif shape == "array":
        kind = pa.list_(random_field(rng, "element", depth - 1))
    elif shape == "map":
        kind = pa.map_(rng.choice([pa.string(), pa.int32()]), random_field(rng, "value", depth - 1))
    else:
        kind = rng.choice(LEAF_TYPES)
    return pa.field(name, kind, nullable=rng.random() < 0.75)


def integer_maker(rng: random.Random, low: int, high: int) -> Maker:
    """Draws from the extremes, the whole range, or a narrow part of it."""
    style = rng.randrange(4)
    if style == 0:
        return lambda: rng.choice([low, high, rng.randint(low, high)])
    start = rng.randint(low, high)
    end = min(high, start + 2 ** rng.randrange((high - low).bit_length()))
    return lambda: rng.randint(*((low, high) if style == 1 else (start, end)))


def leaf_maker(rng: random.Random, kind: pa.DataType) -> Maker:
    if kind == pa.bool_():
        return lambda: rng.random() < 0.3
    if pa.types.is_floating(kind):
        odd = rng.choice([[0.0], [-0.0], [math.inf, -math.inf], [math.nan]])
        scale = rng.choice([1 / 8, -1 / 8])
        return lambda: rng.choice(odd) if rng.random() < 0.1 else rng.randrange(1 << 20) * scale
    if pa.types.is_decimal(kind):
        unscaled = integer_maker(rng, 1 - 10**kind.precision, 10**kind.precision - 1)
        return lambda: Decimal(f"{unscaled()}E-{kind.scale}")
    if kind in (pa.string(), pa.binary()):
        letters = rng.choice(["ab\0", "0123456789abcdef", "aé東\x7f\U0010ffff"])
        prefix = "".join(rng.choices(letters, k=rng.choice([0, 0, 5, 23, 60, 130])))
        longest = rng.choice([1, 4, 12, 40])
        return lambda: (prefix + "".join(rng.choices(letters, k=rng.randint(0, longest)))).encode()
    if pa.types.is_temporal(kind):
        day = 1 if kind == pa.date32() else 86_400_000_000
        return integer_maker(rng, -700_000 * day, 2_900_000 * day)
    return integer_maker(rng, -(2 ** (kind.bit_width - 1)), 2 ** (kind.bit_width - 1) - 1)


def value_maker(rng: random.Random, kind: pa.DataType) -> Maker:
    if pa.types.is_struct(kind):
        makers = {field.name: field_maker(rng, field) for field in kind}
        return lambda: {name: make() for name, make in makers.items()}
    if pa.types.is_map(kind):
        key, item = leaf_maker(rng, kind.key_type), field_maker(rng, kind.item_field)
        return lambda: list({key(): item() for _ in range(rng.randrange(3))}.items())
    if pa.types.is_list(kind):
        element, longest = field_maker(rng, kind.value_field), rng.choice([0, 1, 3, 3, 3])
        return lambda: [element() for _ in range(rng.randint(0, longest))]
    return leaf_maker(rng, kind)


def field_maker(rng: random.Random, field: pa.Field) -> Maker:
    """Picks how often the field's values are null, repeat, and come in runs."""
    fresh = value_maker(rng, field.type)
    pool = [fresh() for _ in range(rng.choice([0, 0, 0, 1, 3, 40]))]
    null_share = rng.choice([0, 0, 0, 0.01, 0.3, 0.3, 0.99, 1]) if field.nullable else 0
    run_share = rng.choice([0, 0, 0.97])
    last: list[Any] = []

    def make() -> Any:
        if not last or rng.random() >= run_share:
            is_null = rng.random() < null_share
            last[:] = [None if is_null else rng.choice(pool) if pool else fresh()]
        return last[0]

    return make


def numbers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def blob(data: bytes | pa.Buffer | None) -> bytes:
    return numbers(len(data or b"")) + bytes(data or b"")


def fields_of(kind: pa.DataType) -> list[pa.Field]:
    if pa.types.is_map(kind):
        return [pa.field("key_value", pa.struct([kind.key_field, kind.item_field]), nullable=False)]
    return [kind.field(n) for n in range(kind.num_fields)]


def spell_type(kind: pa.DataType) -> bytes:
    if pa.types.is_decimal(kind):
        return numbers(DECIMAL, kind.precision, kind.scale, 0)
    nested = STRUCT if pa.types.is_struct(kind) else MAP if pa.types.is_map(kind) else ARRAY
    fields = fields_of(kind)
    return numbers(nested if fields else KINDS[kind], 0, 0, len(fields)) + b"".join(
        blob(f.name.encode() + b"\0") + numbers(f.nullable) + spell_type(f.type) for f in fields
    )


def children_of(kind: pa.DataType, values: list[Any]) -> list[list[Any]]:
    """The values of each field. Those of a null struct are null; a map's entries are tuples."""
    if pa.types.is_struct(kind):
        return [
            [v and v[n if isinstance(v, tuple) else field.name] for v in values]
            for n, field in enumerate(kind)
        ]
    return [[element for v in values for element in v or []]] if kind.num_fields else []


def spell_flat(kind: pa.DataType, values: list[Any], rng: random.Random | None) -> bytes:
    """With `rng`, some of the columns below are constants or dictionaries."""
    data = offsets = None
    if not kind.num_fields:
        *_, before_data, data = pa.array(values, kind).buffers()
        offsets = before_data if kind in (pa.string(), pa.binary()) else None
    elif not pa.types.is_struct(kind):
        offsets = pa.array([[None] * len(v or []) for v in values], pa.list_(pa.null())).buffers()[
            1
        ]
    null_count = sum(v is None for v in values)
    parts = [numbers(FLAT, len(values)), blob(data), numbers(null_count)]
    if null_count:
        parts.append(blob(pa.array([v is not None for v in values]).buffers()[1]))
    if offsets is not None:
        parts.append(blob(offsets))
    for field, child in zip(fields_of(kind), children_of(kind, values), strict=True):
        parts.append(spell_column(field.type, child, rng))
    return b"".join(parts)


def spell_column(kind: pa.DataType, values: list[Any], rng: random.Random | None) -> bytes:
    if not rng or rng.random() < 0.7:
        return spell_flat(kind, values, rng)
    distinct = {repr(value): value for value in values}
    if len(distinct) == 1:
        return numbers(CONSTANT, len(values)) + blob(None) + spell_flat(kind, values[:1], rng)
    # No row uses the first entry, which therefore must not reach the statistics.
    entries = [value_maker(rng, kind)(), *distinct.values()]
    positions = {text: position for position, text in enumerate(distinct, 1)}
    used = numbers(*(positions[repr(value)] for value in values))
    return numbers(DICTIONARY, len(values)) + blob(used) + spell_flat(kind, entries, rng)
