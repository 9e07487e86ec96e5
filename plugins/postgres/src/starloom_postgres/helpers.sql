-- What spellings.toml needs and PostgreSQL lacks. None calls another, so that whoever may read a
-- view needs no right to this schema. COLLATION stands for one that changes case letter by letter.

CREATE OR REPLACE FUNCTION starloom.fail(message text) RETURNS text
LANGUAGE plpgsql VOLATILE STRICT PARALLEL SAFE AS $$ BEGIN RAISE EXCEPTION '%', message; END $$;

CREATE OR REPLACE FUNCTION starloom.lower(x text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT lower(x COLLATE COLLATION) $$;

CREATE OR REPLACE FUNCTION starloom.upper(x text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT upper(replace(x, 'ß', 'ẞ') COLLATE COLLATION) $$;

CREATE OR REPLACE FUNCTION starloom.rounded(x float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN abs(x - trunc(x)) = 0.5 THEN x + sign(x) / 2 ELSE round(x) END
$$;

CREATE OR REPLACE FUNCTION starloom.within(x numeric, low numeric, high numeric) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT CASE WHEN low < x AND x < high THEN x END $$;

CREATE OR REPLACE FUNCTION starloom.decimal_text(x numeric, wholes integer) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN wholes = 0 THEN replace(x::text, '0.', '.') ELSE x::text END
$$;

CREATE OR REPLACE FUNCTION starloom.float_text(x float8) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET extra_float_digits = 1 AS $$
    SELECT CASE
        WHEN x IN ('NaN', 'Infinity', '-Infinity') THEN lower(replace(x::text, 'inity', ''))
        WHEN abs(x) >= 1e16 OR (x <> 0 AND abs(x) < 1e-4) THEN x::text
        WHEN x = 0 THEN x::text || '.0'
        ELSE x::text::numeric::text || CASE WHEN x = trunc(x) THEN '.0' ELSE '' END
    END
$$;

CREATE OR REPLACE FUNCTION starloom.unhex(x text) RETURNS bytea
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT decode(repeat('0', length(x) % 2) || x, 'hex') $$;

CREATE OR REPLACE FUNCTION starloom.extracted(x text, pattern text, part integer) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT coalesce((regexp_match(x, '(' || pattern || ')'))[part + 1], '')
$$;

CREATE OR REPLACE FUNCTION starloom.try_float(x text) RETURNS float8
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
    BEGIN RETURN x::float8; EXCEPTION WHEN data_exception THEN RETURN NULL; END
$$;

CREATE OR REPLACE FUNCTION starloom.try_timestamp(x text) RETURNS timestamp
LANGUAGE plpgsql STABLE STRICT AS $$
    BEGIN RETURN x::timestamp; EXCEPTION WHEN data_exception THEN RETURN NULL; END
$$;

CREATE OR REPLACE FUNCTION starloom.try_json(x text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
    BEGIN RETURN x::json::text; EXCEPTION WHEN data_exception THEN RETURN NULL; END
$$;

CREATE OR REPLACE FUNCTION starloom.minified(x json) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT regexp_replace(x::text, '("(?:[^"\\]|\\.)*")|[ \t\r\n]+', '\1', 'g')
$$;

CREATE OR REPLACE FUNCTION starloom.only(x json, kind text) RETURNS json
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT CASE WHEN json_typeof(x) = kind THEN x END $$;

CREATE OR REPLACE FUNCTION starloom.json_length(x json) RETURNS integer
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE WHEN json_typeof(x) = 'array' THEN json_array_length(x) ELSE 0 END
$$;

CREATE OR REPLACE FUNCTION starloom.earlier(a anyelement, b anyelement) RETURNS anyelement
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$ SELECT a $$;

CREATE OR REPLACE FUNCTION starloom.later(a anyelement, b anyelement) RETURNS anyelement
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$ SELECT b $$;

CREATE OR REPLACE FUNCTION starloom.push(a anyarray, b anyelement, most integer) RETURNS anyarray
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$ SELECT (array_prepend(b, a))[:most] $$;

CREATE OR REPLACE AGGREGATE starloom.first(anyelement) (sfunc = starloom.earlier, stype = anyelement);

CREATE OR REPLACE AGGREGATE starloom.last(anyelement) (sfunc = starloom.later, stype = anyelement);

CREATE OR REPLACE AGGREGATE starloom.latest(anyelement, integer)
(sfunc = starloom.push, stype = anyarray, initcond = '{}');

-- It is declared IMMUTABLE so that the planner calls it, and no row is needed to raise the error.
CREATE OR REPLACE FUNCTION starloom.snapshot_sees(run xid8) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF current_setting('transaction_isolation') LIKE 'read %'
        OR pg_visible_in_snapshot(run, pg_current_snapshot()) THEN
        RETURN true;
    END IF;
    BEGIN
        IF pg_xact_status(run) = 'committed' THEN
            RAISE serialization_failure USING MESSAGE = 'A run has replaced a table or view that '
                'this query reads, since this transaction began. Begin a new one.';
        END IF;
    EXCEPTION WHEN invalid_parameter_value THEN
        NULL; -- The number is from the server that this database was restored from.
    END;
    RETURN true;
END $$;

GRANT EXECUTE ON FUNCTION starloom.snapshot_sees TO PUBLIC
