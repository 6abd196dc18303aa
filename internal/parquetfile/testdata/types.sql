-- DuckDB wrote types.parquet from this: duckdb < types.sql
COPY (
  SELECT * FROM (VALUES
    (1.50::DECIMAL(5,2), -12345678901234567890.123::DECIMAL(30,3), TIMESTAMP '2025-01-01 10:00:00.123456', TIMESTAMPTZ '2025-01-01 10:00:00+02',
     DATE '1969-12-31', TIME '10:11:12', '00000000-0000-0000-0000-000000000001'::UUID, 18446744073709551615::UBIGINT, 0.1::FLOAT, true, 'é"',
     '{"a": 1.10}'::JSON, [{'a': 1.5::DECIMAL(4,1), 'b': [1, NULL]}, NULL, {'a': NULL, 'b': []}], MAP {1: 'y', 2: NULL}, {'x': NULL::INT}),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'nan'::FLOAT, NULL, NULL, NULL, [], NULL, NULL)
  ) AS t(small, wide, local, utc, day, clock, id, unsigned, ratio, flag, text, document, lines, names, nested)
) TO 'types.parquet' (COMPRESSION zstd);
