import java.io.*;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import org.apache.flink.api.common.eventtime.*;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.*;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.*;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.*;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.*;
import org.apache.flink.util.*;

/**
 * Apache Flink as a speed peer and a source of right answers; run-flink.sh lists the arguments.
 * The whole cluster lives in this JVM, so operators report through static fields.
 */
public final class FlinkPeer {
    /** An accumulator is a long[] with these slots. SERIAL identifies it across firings. */
    static final int COUNT = 0, SUM = 1, MIN = 2, MAX = 3, SERIAL = 4;
    static final JsonFactory JSON = new JsonFactory().setRootValueSeparator(null);
    static final Map<Long, Result> lastFirings = new LinkedHashMap<>(); // exact mode, by SERIAL
    static final List<String> lateIds = new ArrayList<>();
    static long startNanos, eventsRead; // written by the one reader, read after the job ends
    static JsonGenerator output;

    /** Fields are id, key, time and value. A retraction has a null key. */
    public static final class Event extends Tuple4<String, String, Long, Long> {}

    record Result(String key, long start, long end, long[] totals) {}

    public static void main(String[] args) throws Exception {
        String[] window = args[2].split(":");
        long disorder = Long.parseLong(args[3]), lateness = Long.parseLong(args[4]);
        String mode = args[6];
        boolean exact = mode.equals("exact");
        var env = StreamExecutionEnvironment.createLocalEnvironment(
                exact ? 1 : Integer.parseInt(args[5]), configuration(mode));
        var input = new File(args[0]);
        switch (mode) {
            case "bench", "exact" -> windows(events(env, input, mode), window, disorder, lateness, exact);
            case "sql-retract" -> sqlRetract(events(env, input, mode), window);
            case "sql-hop" -> FlinkSql.hop(env, input, window, disorder);
            case "nexmark" -> FlinkSql.nexmark(env, input, args[2], disorder);
            default -> throw new IllegalArgumentException("unknown mode " + mode);
        }

        output = JSON.createGenerator(new BufferedOutputStream(new FileOutputStream(args[1]), 1 << 16));
        env.execute(mode);
        for (Result result : lastFirings.values()) write(result);
        output.close();
        double seconds = (System.nanoTime() - startNanos) / 1e9;
        if (exact) Files.write(Path.of(args.length > 7 ? args[7] : args[1] + ".late"), lateIds);
        System.out.printf(Locale.ROOT, "{\"events\":%d,\"seconds\":%.3f,\"events_per_second\":%.0f,\"peak_kib\":%s}%n",
                eventsRead, seconds, eventsRead / seconds, peakKiB());
    }

    /** There is one reader, because the file is one ordered log. */
    static DataStream<Event> events(StreamExecutionEnvironment env, File input, String mode) {
        var source = FileSource.forRecordStreamFormat(new Ndjson(mode), new org.apache.flink.core.fs.Path(input.toURI())).build();
        return env.fromSource(source, WatermarkStrategy.noWatermarks(), "events").setParallelism(1);
    }

    static String peakKiB() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("VmHWM:")).findFirst().orElseThrow().replaceAll("\\D", "");
    }

    static Configuration configuration(String mode) {
        var c = new Configuration();
        for (String option : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address",
                "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host")) {
            c.setString(option, "127.0.0.1");
        }
        c.setString("rest.bind-port", "0");
        c.setString("web.submit.enable", "false");
        c.setString("web.cancel.enable", "false");
        c.setString("restart-strategy.type", "none"); // a restart would repeat output rows
        c.setString("pipeline.object-reuse", "true");
        c.setString("pipeline.generic-types", "false"); // fail rather than fall back to Kryo
        c.setString("state.backend.type", "hashmap");
        if (mode.equals("sql-retract")) {
            c.setString("table.exec.mini-batch.enabled", "true");
            c.setString("table.exec.mini-batch.allow-latency", "1 s");
            c.setString("table.exec.mini-batch.size", "100000");
            c.setString("table.optimizer.agg-phase-strategy", "ONE_PHASE");
        }
        if (!mode.equals("exact")) {
            c.setString("execution.checkpointing.interval", "1 s");
            c.setString("execution.checkpointing.dir",
                    Path.of(System.getProperty("java.io.tmpdir"), "checkpoints").toUri().toString());
        }
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.startsWith("flink.")) c.setString(name.substring("flink.".length()), System.getProperty(name));
        }
        return c;
    }

    static void windows(DataStream<Event> events, String[] window, long disorder, long lateness, boolean exact) {
        WatermarkStrategy<Event> watermarks = exact
                ? context -> new WatermarkPerEvent(disorder)
                : WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofMillis(disorder));
        var late = new OutputTag<>("late", events.getType());
        WindowFunction<long[], Void, String, TimeWindow> fire = (key, w, values, unused) -> {
            var result = new Result(key, w.getStart(), w.getEnd(), values.iterator().next());
            if (exact) lastFirings.put(result.totals[SERIAL], result);
            else write(result);
        };
        var fired = events
                .assignTimestampsAndWatermarks(watermarks.withTimestampAssigner((e, previous) -> e.f2))
                .keyBy(e -> e.f1, Types.STRING)
                .window(assigner(window))
                .allowedLateness(Duration.ofMillis(lateness))
                .sideOutputLateData(late)
                .aggregate(new Totals(), fire, PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO, Types.VOID);
        if (exact) fired.getSideOutput(late).map(e -> lateIds.add(e.f0));
    }

    static WindowAssigner<Object, TimeWindow> assigner(String[] window) {
        Duration first = Duration.ofMillis(Long.parseLong(window[1]));
        Duration second = Duration.ofMillis(window.length > 2 ? Long.parseLong(window[2]) : 0);
        return switch (window[0]) {
            case "tumbling" -> TumblingEventTimeWindows.of(first, second);
            case "sliding" -> SlidingEventTimeWindows.of(first, second);
            case "session" -> EventTimeSessionWindows.withGap(first);
            default -> throw new IllegalArgumentException("unknown window " + window[0]);
        };
    }

    /**
     * Upserts by id, then groups by key and bucket. There are no watermarks: nothing is late and no
     * state expires. The last row written for a window is its result; count 0 means it is gone.
     */
    static void sqlRetract(DataStream<Event> events, String[] window) {
        if (!window[0].equals("tumbling")) throw new IllegalArgumentException("sql-retract needs tumbling");
        long size = Long.parseLong(window[1]), offset = window.length > 2 ? Long.parseLong(window[2]) : 0;
        var tables = StreamTableEnvironment.create(events.getExecutionEnvironment());
        var changes = events.map(
                e -> Row.ofKind(e.f1 == null ? RowKind.DELETE : RowKind.UPDATE_AFTER, e.f0, e.f1, e.f2, e.f3),
                Types.ROW_NAMED(new String[] {"id", "k", "t", "v"}, Types.STRING, Types.STRING, Types.LONG, Types.LONG))
                .setParallelism(1);
        var byId = Schema.newBuilder().column("id", "STRING NOT NULL").column("k", "STRING")
                .column("t", "BIGINT").column("v", "BIGINT").primaryKey("id").build();
        tables.createTemporaryView("events", tables.fromChangelogStream(changes, byId, ChangelogMode.upsert()));
        var totals = tables.sqlQuery(String.format(Locale.ROOT, """
                SELECT k, w, COUNT(*), SUM(v), MIN(v), MAX(v)
                FROM (SELECT k, v, t - MOD(MOD(t - (%2$d), %1$d) + %1$d, %1$d) AS w FROM events)
                GROUP BY k, w""", size, offset));
        tables.toChangelogStream(totals, Schema.derived(), ChangelogMode.upsert()).flatMap((row, unused) -> {
            long start = row.getFieldAs(1);
            long[] values = new long[MAX + 1];
            if (row.getKind() != RowKind.DELETE) Arrays.setAll(values, i -> (Long) row.getField(2 + i));
            write(new Result(row.getFieldAs(0), start, start + size, values));
        }, Types.VOID);
    }

    static synchronized void write(String line) throws IOException { output.writeRaw(line); }

    static synchronized void write(Result result) throws IOException {
        output.writeStartObject();
        output.writeStringField("key", result.key);
        output.writeNumberField("start", result.start);
        output.writeNumberField("end", result.end);
        output.writeNumberField("count", result.totals[COUNT]);
        output.writeNumberField("sum", result.totals[SUM]);
        output.writeNumberField("min", result.totals[MIN]);
        output.writeNumberField("max", result.totals[MAX]);
        output.writeEndObject();
        output.writeRaw('\n');
    }

    static final class Totals implements AggregateFunction<Event, long[], long[]> {
        private long serial;

        @Override public long[] createAccumulator() {
            return new long[] {0, 0, Long.MAX_VALUE, Long.MIN_VALUE, serial++};
        }

        @Override public long[] add(Event e, long[] a) { return fold(a, 1, e.f3, e.f3, e.f3); }

        @Override public long[] getResult(long[] a) { return a.clone(); }

        @Override public long[] merge(long[] a, long[] b) {
            lastFirings.remove(b[SERIAL]); // b's session is absorbed; a's fires again and overwrites its row
            return fold(a, b[COUNT], b[SUM], b[MIN], b[MAX]);
        }

        private static long[] fold(long[] a, long count, long sum, long min, long max) {
            a[COUNT] += count;
            a[SUM] += sum;
            a[MIN] = Math.min(a[MIN], min);
            a[MAX] = Math.max(a[MAX], max);
            return a;
        }
    }

    /** Flink's own bounded out-of-orderness rule, applied after every event instead of on a timer. */
    static final class WatermarkPerEvent extends BoundedOutOfOrdernessWatermarks<Event> {
        WatermarkPerEvent(long disorder) { super(Duration.ofMillis(disorder)); }

        @Override public void onEvent(Event e, long time, WatermarkOutput out) {
            super.onEvent(e, time, out);
            onPeriodicEmit(out);
        }
    }

    static final class Ndjson extends SimpleStreamFormat<Event> {
        private final boolean keepIds, corrections;

        Ndjson(String mode) {
            keepIds = !mode.equals("bench");
            corrections = mode.equals("sql-retract");
        }

        @Override public TypeInformation<Event> getProducedType() { return TypeInformation.of(Event.class); }

        @Override public Reader<Event> createReader(Configuration c, FSDataInputStream in) throws IOException {
            JsonParser parser = JSON.createParser(in);
            startNanos = System.nanoTime();
            return new Reader<>() {
                @Override public Event read() throws IOException {
                    if (parser.nextToken() == null) return null;
                    eventsRead++;
                    return parse(parser);
                }

                @Override public void close() throws IOException { parser.close(); }
            };
        }

        private Event parse(JsonParser parser) throws IOException {
            var e = new Event();
            String op = null;
            for (String name; (name = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (name) {
                    case "_op" -> op = parser.getText();
                    case "id" -> e.f0 = keepIds ? parser.getText() : null;
                    case "key" -> e.f1 = parser.getText();
                    case "time" -> e.f2 = parser.getLongValue();
                    case "value" -> e.f3 = parser.getLongValue();
                    default -> parser.skipChildren();
                }
            }
            if (op != null && !corrections) throw new JsonParseException(parser, "_op needs mode sql-retract");
            if ("retract".equals(op)) e.setFields(e.f0, null, 0L, 0L);
            else if (e.f1 == null || e.f2 == null || e.f3 == null) throw new JsonParseException(parser, "missing field");
            return e;
        }
    }
}
