import java.io.*;
import java.time.*;
import java.util.*;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.*;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.*;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.*;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.*;
import org.apache.flink.types.Row;

/** The windowed SQL queries of FlinkPeer: HOP, and four of Nexmark's. */
final class FlinkSql {
    static final String TEN_SECONDS = "DESCRIPTOR(rowtime), INTERVAL '10' SECOND";

    /** A query and the fields that it reads. The first of those is the time. */
    record Query(String sql, String... fields) {}

    /** Flink also joins bids that are exactly a gap apart, so the gap of q11 is 1 ms less and its end is moved. */
    static final Map<String, Query> NEXMARK = Map.of(
            "q5", new Query(first("item, bids", "bids DESC, item", """
                    SELECT window_start, window_end, CAST(auction AS STRING) AS item, COUNT(*) AS bids
                    FROM HOP(TABLE bids, DESCRIPTOR(rowtime), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
                    GROUP BY window_start, window_end, auction"""), "time", "type", "auction"),
            "q7", new Query(first("id, price", "price DESC, id",
                    "SELECT * FROM TUMBLE(TABLE bids, " + TEN_SECONDS + ")"), "time", "type", "id", "price"),
            "q8", new Query("""
                    SELECT p.window_start, p.window_end, p.person, p.name
                    FROM (SELECT window_start, window_end, person, name FROM TUMBLE(TABLE persons, %1$s)
                          GROUP BY window_start, window_end, person, name) p
                    JOIN (SELECT window_start, window_end, seller FROM TUMBLE(TABLE auctions, %1$s)
                          GROUP BY window_start, window_end, seller) a
                    ON p.person = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end"""
                    .formatted(TEN_SECONDS), "time", "type", "person", "name", "seller"),
            "q11", new Query("""
                    SELECT window_start, window_end + INTERVAL '0.001' SECOND, bidder, COUNT(*)
                    FROM SESSION(TABLE bids PARTITION BY bidder, DESCRIPTOR(rowtime), INTERVAL '9.999' SECOND)
                    GROUP BY window_start, window_end, bidder""", "time", "type", "bidder"));

    static final Set<String> TEXT_FIELDS = Set.of("type", "name", "key");

    /** Returns the query for some columns of the first row of each window. */
    static String first(String columns, String order, String rows) {
        return """
                SELECT window_start, window_end, %s FROM (
                  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY %s) AS place FROM (%s))
                WHERE place = 1""".formatted(columns, order, rows);
    }

    /** Writes each result as a line of its fields, with times in milliseconds. */
    static void nexmark(StreamExecutionEnvironment env, File input, String name, long disorder) {
        Query query = NEXMARK.get(name);
        var tables = withEvents(env, input, disorder, query.fields);
        for (String type : List.of("bid", "person", "auction")) {
            tables.createTemporaryView(type + "s", tables.sqlQuery("SELECT * FROM events WHERE `type` = '" + type + "'"));
        }
        tables.toDataStream(tables.sqlQuery(query.sql)).flatMap((row, unused) -> {
            var line = new StringJoiner(" ", "", "\n");
            for (int i = 0; i < row.getArity(); i++) line.add(String.valueOf(i < 2 ? millis(row, i) : row.getField(i)));
            FlinkPeer.write(line.toString());
        }, Types.VOID);
    }

    static void hop(StreamExecutionEnvironment env, File input, String[] window, long disorder) {
        var tables = withEvents(env, input, disorder, "time", "key", "value");
        var totals = tables.sqlQuery("""
                SELECT window_start, window_end, `key`, COUNT(*), SUM(`value`), MIN(`value`), MAX(`value`)
                FROM HOP(TABLE events, DESCRIPTOR(rowtime), INTERVAL '%d' SECOND, INTERVAL '%d' SECOND)
                GROUP BY window_start, window_end, `key`"""
                .formatted(Long.parseLong(window[2]) / 1000, Long.parseLong(window[1]) / 1000));
        tables.toDataStream(totals).flatMap((row, unused) -> {
            long[] values = new long[FlinkPeer.MAX + 1];
            Arrays.setAll(values, i -> (Long) row.getField(3 + i));
            FlinkPeer.write(new FlinkPeer.Result(row.getFieldAs(2), millis(row, 0), millis(row, 1), values));
        }, Types.VOID);
    }

    static long millis(Row row, int field) {
        return row.<LocalDateTime>getFieldAs(field).toInstant(ZoneOffset.UTC).toEpochMilli();
    }

    /** Returns an environment with the view "events", which has some fields of the input and its rowtime. */
    static StreamTableEnvironment withEvents(StreamExecutionEnvironment env, File input, long disorder, String... fields) {
        var source = FileSource.forRecordStreamFormat(new Fields(fields), new org.apache.flink.core.fs.Path(input.toURI())).build();
        var watermarks = WatermarkStrategy.<RowData>forBoundedOutOfOrderness(Duration.ofMillis(disorder))
                .withTimestampAssigner((row, previous) -> row.getLong(0));
        var rows = env.fromSource(source, WatermarkStrategy.noWatermarks(), "events").setParallelism(1)
                .assignTimestampsAndWatermarks(watermarks);
        var tables = StreamTableEnvironment.create(env);
        tables.getConfig().setLocalTimeZone(ZoneId.of("UTC"));
        tables.createTemporaryView("events", rows, Schema.newBuilder()
                .columnByMetadata("rowtime", "TIMESTAMP_LTZ(3)").watermark("rowtime", "SOURCE_WATERMARK()").build());
        return tables;
    }

    /** Reads some fields of each line straight into Flink's internal rows, and skips the others. */
    static final class Fields extends SimpleStreamFormat<RowData> {
        private final String[] names;

        Fields(String[] names) { this.names = names; }

        @Override public TypeInformation<RowData> getProducedType() {
            var types = Arrays.stream(names).map(name -> TEXT_FIELDS.contains(name) ? VarCharType.STRING_TYPE : new BigIntType());
            return InternalTypeInfo.ofFields(types.toArray(LogicalType[]::new), names);
        }

        @Override public Reader<RowData> createReader(Configuration c, FSDataInputStream in) throws IOException {
            JsonParser parser = FlinkPeer.JSON.createParser(in);
            var places = new HashMap<String, Integer>();
            for (String name : names) places.put(name, places.size());
            FlinkPeer.startNanos = System.nanoTime();
            return new Reader<>() {
                @Override public RowData read() throws IOException {
                    if (parser.nextToken() == null) return null;
                    FlinkPeer.eventsRead++;
                    var row = new GenericRowData(names.length);
                    for (String name; (name = parser.nextFieldName()) != null; ) {
                        boolean isNumber = parser.nextToken().isNumeric();
                        Integer place = places.get(name);
                        if (place != null) row.setField(place, isNumber ? parser.getLongValue() : StringData.fromString(parser.getText()));
                    }
                    return row;
                }

                @Override public void close() throws IOException { parser.close(); }
            };
        }
    }
}
