import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/**
 * The Yahoo streaming benchmark's job, on the files that `pampero-bench ad-events` writes.
 * Usage: AdCampaigns FOLDER EVENTS
 */
public class AdCampaigns {
    static final Map<String, String> campaigns = new HashMap<>();
    static final List<String> results = new CopyOnWriteArrayList<>();
    static Harness.Window window;

    /** Parses, filters and looks up in one call. Jackson's streaming parser makes no string of the other members. */
    public static class Views extends RichFlatMapFunction<String, Tuple2<String, Long>> {
        private transient JsonFactory json;
        private final Tuple2<String, Long> view = new Tuple2<>();
        private long events;

        @Override
        public void open(OpenContext context) {
            json = new JsonFactory();
        }

        @Override
        public void flatMap(String line, Collector<Tuple2<String, Long>> out) throws Exception {
            if (++events % Harness.Window.STEP == 0) window.step();
            String ad = null, type = null, time = null;
            try (JsonParser parser = json.createParser(line)) {
                parser.nextToken();
                for (String name; (name = parser.nextFieldName()) != null; ) {
                    parser.nextToken();
                    switch (name) {
                        case "ad_id" -> ad = parser.getText();
                        case "event_type" -> type = parser.getText();
                        case "event_time" -> time = type == null || type.equals("view") ? parser.getText() : null;
                        default -> parser.skipChildren();
                    }
                }
            }
            if ("view".equals(type)) {
                view.setFields(campaigns.get(ad), Long.parseLong(time));
                out.collect(view);
            }
        }
    }

    public static class Count implements AggregateFunction<Tuple2<String, Long>, long[], Long> {
        @Override
        public long[] createAccumulator() {
            return new long[1];
        }

        @Override
        public long[] add(Tuple2<String, Long> view, long[] count) {
            count[0]++;
            return count;
        }

        @Override
        public Long getResult(long[] count) {
            return count[0];
        }

        @Override
        public long[] merge(long[] one, long[] other) {
            one[0] += other[0];
            return one;
        }
    }

    public static class Keep extends ProcessWindowFunction<Long, Long, String, TimeWindow> {
        @Override
        public void process(String campaign, Context context, Iterable<Long> counts, Collector<Long> out) {
            results.add(campaign + "," + context.window().getStart() + "," + counts.iterator().next());
        }
    }

    public static void main(String[] args) throws Exception {
        Path folder = Path.of(args[0]);
        for (String line : Files.readAllLines(folder.resolve("ads.csv"))) {
            campaigns.put(line.split(",")[0], line.split(",")[1]);
        }
        window = new Harness.Window(Long.parseLong(args[1]));
        var files = FileSource.forRecordStreamFormat(new TextLineInputFormat(),
                new org.apache.flink.core.fs.Path(folder.resolve("events").toUri()));

        StreamExecutionEnvironment env = Harness.environment(1, new Configuration());
        env.fromSource(files.build(), WatermarkStrategy.noWatermarks(), "events")
                .flatMap(new Views())
                .assignTimestampsAndWatermarks(WatermarkStrategy.<Tuple2<String, Long>>forMonotonousTimestamps()
                        .withTimestampAssigner((view, earlier) -> view.f1))
                .keyBy(view -> view.f0, Types.STRING)
                .window(TumblingEventTimeWindows.of(java.time.Duration.ofSeconds(10)))
                .aggregate(new Count(), new Keep())
                .sinkTo(new DiscardingSink<>());
        env.execute("ad-campaigns");

        List<String> expected = Files.readAllLines(folder.resolve("expected.csv"));
        boolean correct = results.size() == expected.size() && new HashSet<>(results).equals(new HashSet<>(expected));
        System.out.printf(Locale.ROOT, "{\"per_s\":%.0f,\"cpu_ns\":%.1f,\"peak_mib\":%.1f,\"correct\":%b}%n",
                window.perSecond(), window.cpuNsEach(), Harness.peakMib(), correct);
        System.exit(correct ? 0 : 1);
    }
}
