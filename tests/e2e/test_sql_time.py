"""The date, time and interval functions agree with Spark's."""

from datetime import datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.generators import (
    BIGINT,
    DATE,
    DOUBLE,
    FLOAT,
    INT,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    decimal,
    micros,
    random_time,
)
from support.oracle import ask_weir

in_each_zone = pytest.mark.parametrize("zone", ["UTC", "America/New_York"])

POINTS = {"d": DATE, "t": TIMESTAMP, "n": TIMESTAMP_NTZ}
TEXT = STRING.of("2024-03-10 02:30:00", "2024-11-03T01:30:00Z", "2024-02-29", "2024-02-30", "", "x")
ZONES = STRING.of("UTC", "Europe/Berlin", "America/New_York", "+05:30", "GMT-8", "PST", "Mars", "")
UNITS = "MICROSECOND MILLISECOND SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR".split()


def each(templates: str | list[str], names: str | list[str]) -> list[str]:
    """Each template with each name in place of its $."""
    split = [part.split() if isinstance(part, str) else part for part in (templates, names)]
    return [template.replace("$", name) for template in split[0] for name in split[1]]


@in_each_zone
def test_fields(oracle, zone):
    functions = """year quarter month day dayofmonth dayofyear dayofweek weekday weekofyear dayname
        monthname hour minute second last_day"""
    fields = "YEAR yrs YEAROFWEEK QTR MON WEEK D DOW DOW_ISO DOY HOUR M SECOND CENTURY"
    expressions = each("$(?)", functions)
    expressions += each(["extract($ FROM ?)"], fields) + each(
        ["$('mins', ?)"], "date_part datepart"
    )
    expressions = [sql.replace("?", name) for sql in expressions for name in "dtns"]
    expressions += ["date_part(NULL, d)", "date_part(s, d)", "year(NULL)", "year(1)"]
    oracle.check(POINTS | {"s": TEXT}, expressions, zone=zone)


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "America/Sao_Paulo", "Asia/Kathmandu"])
def test_truncation(oracle, zone):
    names = [*UNITS, "yy", "YYYY", "mm", "Mon", "dd", "decade", ""]
    # São Paulo changed its clocks at midnight.
    changes = ["2018-02-18T01:30", "2018-02-18T02:30", "2018-11-04T12:00", "2017-10-15T03:30"]
    midnights = TIMESTAMP.plus(*map(micros, changes))
    expressions = each(["date_trunc('$', t)", "trunc(d, '$')"], names)
    expressions += each(["date_trunc(u, $)", "trunc($, u)"], "d t n")
    oracle.check(POINTS | {"t": midnights, "u": STRING.of(*names)}, expressions, zone=zone)


@in_each_zone
def test_steps_and_distances(oracle, zone):
    columns = POINTS | {
        "u": TIMESTAMP,
        "i": INT.between(-400, 400).plus(0, 1, -1, 12),
        "big": BIGINT,
        "w": STRING.of("Mo", "tue", "WEDNESDAY", "th", "Fri", "sa", "sunday", "x", ""),
    }
    moves = ["date_add($, i)", "dateadd($, 1Y)", "date_sub($, i)", "add_months($, i)"]
    spans = ["datediff($, u)", "date_diff(d, $)", "months_between($, u)", "next_day($, w)"]
    by_unit = ["timestampadd($, i, t)", "timestampadd($, i, n)", "timestampdiff($, t, u)"]
    by_unit += ["timestampadd($, 1, t)", "dateadd($, big, d)", "datediff($, n, d)"]
    expressions = each([*moves, *spans, "months_between(u, $, false)"], "d t n")
    expressions += [*each(by_unit, UNITS), "timestampadd(DAYOFYEAR, i, t)", "date_add(d, '3')"]
    oracle.check(columns, expressions, zone=zone)


def test_counts_since_1970(oracle):
    columns = POINTS | {"i": INT, "l": BIGINT, "f": FLOAT, "x": DOUBLE}
    columns |= {"p": decimal(12, 3), "q": decimal(30, 8), "k": INT.between(-800_000, 3_000_000)}
    expressions = each(["unix_micros(timestamp_seconds($))"], "i l f x p q")
    expressions += each("timestamp_millis($) timestamp_micros($)", "i l x")
    expressions += each("unix_seconds(t) unix_$(t)", "millis micros")
    expressions += ["unix_date(d)", "date_from_unix_date(k)", "from_unixtime(i)"]
    oracle.check(columns, expressions)


@in_each_zone
def test_making_from_fields(oracle, zone):
    seconds = [Decimal(text) for text in ("0", "1.5", "59.999999", "60", "60.5", "61", "-0.1")]
    columns = {
        "y": INT.between(1890, 2100).plus(0, -5, 12_345, 2_000_000_000),
        "m": INT.between(1, 12).plus(0, 13, 2, 3, 11),
        "d": INT.between(1, 31).plus(0, 10, 29),
        "h": INT.between(0, 23).plus(-1, 24, 1, 2),
        "mi": INT.between(0, 59).plus(60, 30),
        "s": decimal(8, 6).of(*seconds, *seconds[:3]),
        "z": ZONES,
    }
    makers = "make_timestamp make_timestamp_ltz try_make_timestamp try_make_timestamp_ltz"
    expressions = each(
        ["$(y, m, d, h, mi, s)"], f"{makers} make_timestamp_ntz try_make_timestamp_ntz"
    )
    expressions += each(["$(y, m, d, h, mi, s, z)", "$(2024, 3, 10, h, mi, 0)"], makers)
    oracle.check(columns, [*expressions, "make_date(y, m, d)"], zone=zone, rows=400)


@in_each_zone
def test_zones(oracle, zone):
    calls = ["from_utc_timestamp($, z)", "to_utc_timestamp($, z)", "convert_timezone(z, $)"]
    calls += ["convert_timezone('Europe/Berlin', z, $)", "to_utc_timestamp($, 'Europe/Berlin')"]
    present = "current_timestamp() now() current_date() curdate() localtimestamp() current_date"
    expressions = each(calls, "d t n") + each("typeof($)", f"{present} current_timestamp")
    expressions += ["current_timezone()", "unix_timestamp() = unix_seconds(now())"]
    oracle.check(POINTS | {"z": ZONES}, expressions, zone=zone)


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kolkata"])
def test_printing_by_patterns(oracle, zone):
    longest = {"y": 6, "M": 4, "L": 4, "d": 2, "D": 3, "E": 4, "F": 1, "Q": 4, "q": 4, "G": 4}
    longest |= {"a": 1, "H": 2, "k": 2, "K": 2, "h": 2, "m": 2, "s": 2, "S": 9}
    longest |= {"X": 5, "x": 5, "Z": 5}
    patterns = [letter * (n + 1) for letter, most in longest.items() for n in range(most)]
    patterns += ["O", "OOOO", "VV", "", "y G", "yyyy-MM-dd'T'HH:mm[:ss]", "h 'o''clock' é", "''"]
    patterns += ["z", "zzzz"] if zone == "UTC" else []
    wrong = ["YYYY", "ww", "ddd", "MMMMM", "yyyyyyy", "T", "n", "'x", "aa"]
    times = TIMESTAMP.plus(micros("0001-01-01") - 10**14, micros("9999-12-31") + 10**14)
    columns = POINTS | {"t": times, "p": STRING.of(*patterns, *wrong), "i": INT}
    expressions = each(['date_format(t, "$")'], patterns + wrong)
    oracle.check(
        columns,
        [*expressions, *each("date_format($,p)", "d t n"), "from_unixtime(i, p)"],
        zone=zone,
    )


@in_each_zone
@pytest.mark.parametrize(
    ("pattern", "layout"),
    [
        ("yyyy-MM-dd HH:mm:ss", "%Y-%m-%d %H:%M:%S"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "%Y-%m-%dT%H:%M:%S.%f+05:30"),
        ("yyyyMMdd", "%Y%m%d"),
        ("d/M/yy h:mm a", "%-d/%-m/%y %-I:%M %p"),
        ("dd-MMM-yyyy[ HH:mm] VV", "%d-%b-%Y %H:%M Europe/Berlin"),
        ("MMMM d, yyyy G", "%B %-d, %Y BC"),
        ("yyyy.DDD", "%Y.%j"),
    ],
)
def test_reading_by_patterns(oracle, zone, pattern, layout):
    def text(rng):
        whole = (datetime(1970, 1, 1) + timedelta(microseconds=random_time(rng))).strftime(layout)
        at = rng.randrange(min(10, len(whole)))
        return rng.choice([whole, whole, whole[:at] + rng.choice(["", "9", "x"]) + whole[at + 1 :]])

    changes = [datetime(2024, 3, 10, 2, 30), datetime(2024, 11, 3, 1, 30)]
    columns = {"s": STRING.drawn(text, "", *(time.strftime(layout) for time in changes))}
    functions = """to_timestamp try_to_timestamp to_timestamp_ltz to_timestamp_ntz to_date
        try_to_date unix_timestamp to_unix_timestamp"""
    expressions = each([f'$(s, "{pattern}")', "$(s, p)"], functions)
    oracle.check(columns | {"p": STRING.of(pattern)}, expressions, zone=zone, rows=100)


@in_each_zone
def test_converting_without_a_pattern(oracle, zone):
    functions = "to_timestamp try_to_timestamp to_timestamp_ntz to_date try_to_date unix_timestamp"
    expressions = each("$(d) $(t) $(n) $(s) $(NULL)", functions)
    if zone == "UTC":  # elsewhere Spark mixes up clock times and instants here
        expressions += each("$(d,'yyyy') $(t,'yyyy') $(n,'yyyy')", functions)
    expressions += ["to_timestamp(i)", "to_date(20240229, 'yyyyMMdd')", "try_to_date(s, 'YYYY')"]
    oracle.check(POINTS | {"s": TEXT, "i": INT}, expressions, zone=zone)


@in_each_zone
def test_arithmetic_on_points_in_time(oracle, zone):
    columns = POINTS | {"s": TEXT, "i": INT.between(-400, 400).plus(1, -1), "u": TIMESTAMP}
    steps = [
        "make_dt_interval(i, i)",
        "make_ym_interval(0, i)",
        "INTERVAL 1 DAY",
        "INTERVAL 25 HOURS",
    ]
    steps += ["INTERVAL 1 YEAR", "i", "1L", "1.5", "d", "u", "n"]
    sums = each(
        ["$ + ?", "? + $", "$ - ?", "? - $", "try_add($, ?)", "try_subtract($, ?)"], "d t n"
    )
    expressions = [sql.replace("?", step) for sql in sums for step in steps]
    expressions += each(["s + $", "$ + s", "s - $", "$ - s"], [*steps[:4], "d", "t"])
    expressions += ["d + NULL", "d - NULL", "NULL - d", "t - NULL", "n + NULL", "d * 2", "t / 2"]
    oracle.check(columns, expressions, zone=zone)


def test_arithmetic_on_intervals(oracle):
    columns = {"i": INT, "j": INT, "l": BIGINT, "x": DOUBLE, "p": decimal(10, 3)}
    days, months = "make_dt_interval(0, i, j, p)", "make_ym_interval(0, i)"
    scaled = ["$ * ?", "? * $", "$ / ?", "try_multiply($, ?)", "try_divide($, ?)"]
    numbers = ["j", "l", "x", "p", "'2'", "NULL"]
    expressions = [sql.replace("?", n) for sql in each(scaled, [days, months]) for n in numbers]
    sums = ["$ + $", "$ - INTERVAL 1 DAY", "INTERVAL 1 YEAR - $", "-$", "+$", "$ + NULL", "2 / $"]
    fields = each(["extract($ FROM ?)"], "YEAR MONTH DAY HOUR MINUTE SECOND WEEK")
    sums += [sql.replace("?", "$") for sql in fields]
    expressions += each([*sums, "try_add($, $)"], [days, months, "INTERVAL '90' MINUTE"])
    expressions += each("make_dt_interval($) make_ym_interval($)", ["", "i", "i, j"])
    oracle.check(columns, expressions)


@pytest.mark.parametrize(
    ("sql", "told"),
    [
        ("date_add(d, 2147483647)", "[DATETIME_OVERFLOW]"),
        ("from_unixtime(9223372036854775807)", "[DATETIME_OVERFLOW]"),
        ("date_format(d, 'HH:mm z')", "write VV or XXX"),
        ("date_format(d, 'YYYY-MM-dd')", "write yyyy"),
        ("timestampadd(EON, 1, d)", "the unit must be"),
    ],
)
def test_what_would_come_out_wrong_is_refused(tmp_path, sql, told):
    path = tmp_path / "rows.parquet"
    pq.write_table(pa.table({"d": pa.array([20_000], pa.date32())}), path)
    [answer] = ask_weir(path, "Europe/Berlin", [sql])
    assert told in answer.get("values", [answer])[0]["message"]
