import java.util.Locale;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Sends numbered records on a timetable from one task manager to another, as `pampero-bench latency` does.
 * Usage: Latency RECORDS RATE, where a rate of 0 is as fast as it can.
 */
public class Latency {
    /** The records before this part of them all are not measured. */
    static final double WARM_UP = 0.4;
    /** How many records have taken each number of microseconds. The last is for all that took longer. */
    static final int[] micros = new int[2_000_000];
    static long records, warmUp, received, firstNs, lastNs;
    static double rate;
    static boolean isInOrder = true;

    /** Adds when each record is due. The timetable begins again after the warm-up, which leaves no backlog. */
    public static class Pace implements MapFunction<Long, Tuple2<Long, Long>> {
        private final Tuple2<Long, Long> record = new Tuple2<>();
        private long first, beganNs, nowNs;

        @Override
        public Tuple2<Long, Long> map(Long number) {
            if (number == 0 || number == warmUp) {
                first = number;
                beganNs = nowNs = System.nanoTime();
            }
            long due = beganNs + (rate == 0 ? 0 : (long) ((number - first) * 1e9 / rate));
            while (due > nowNs && due > (nowNs = System.nanoTime())) LockSupport.parkNanos(due - nowNs);
            record.setFields(number, due);
            return record;
        }
    }

    public static class Arrivals implements Sink<Tuple2<Long, Long>> {
        @Override
        public SinkWriter<Tuple2<Long, Long>> createWriter(WriterInitContext context) {
            return new SinkWriter<>() {
                @Override
                public void write(Tuple2<Long, Long> record, Context c) {
                    long now = System.nanoTime();
                    if (record.f0 != received++) isInOrder = false;
                    if (record.f0 == warmUp) firstNs = now;
                    if (record.f0 >= warmUp) micros[(int) Math.min((now - record.f1) / 1000, micros.length - 1)]++;
                    lastNs = now;
                }

                @Override
                public void flush(boolean endOfInput) {}

                @Override
                public void close() {}
            };
        }
    }

    static double percentileMs(double part) {
        long left = (long) Math.ceil((records - warmUp) * part);
        int at = 0;
        while ((left -= micros[at]) > 0) at++;
        return (at + 1) / 1000.0;
    }

    public static void main(String[] args) throws Exception {
        records = Long.parseLong(args[0]);
        rate = Double.parseDouble(args[1]);
        warmUp = (long) (records * WARM_UP);

        // Each task manager has one slot, so two groups put the source and the sink on different ones.
        StreamExecutionEnvironment env = Harness.environment(2, new Configuration());
        env.setParallelism(1);
        env.fromSequence(0, records - 1).slotSharingGroup("source")
                .map(new Pace())
                .sinkTo(new Arrivals()).slotSharingGroup("sink");
        env.execute("latency");

        boolean correct = isInOrder && received == records;
        System.out.printf(Locale.ROOT, "{\"per_s\":%.0f,\"p50_ms\":%.3f,\"p99_ms\":%.3f,\"correct\":%b}%n",
                (records - warmUp) * 1e9 / (lastNs - firstNs), percentileMs(0.5), percentileMs(0.99), correct);
        System.exit(correct ? 0 : 1);
    }
}
