import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** What the Flink jobs share. A MiniCluster is one JVM, so the tasks and main() see the same statics. */
public class Harness {
    /** A MiniCluster on loopback with two slots in all, and object reuse. */
    static StreamExecutionEnvironment environment(int taskManagers, Configuration conf) {
        for (String key : new String[] {"jobmanager.rpc.address", "jobmanager.bind-host", "taskmanager.host",
                "taskmanager.bind-host", "rest.address", "rest.bind-address"}) {
            conf.setString(key, "127.0.0.1");
        }
        conf.setString("rest.bind-port", "0");
        conf.setString("restart-strategy.type", "none");
        conf.setString("minicluster.number-of-taskmanagers", "" + taskManagers);
        conf.setString("taskmanager.numberOfTaskSlots", "" + 2 / taskManagers);
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(2, conf);
        env.getConfig().enableObjectReuse();
        return env;
    }

    static double peakMib() throws Exception {
        String line = Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(it -> it.startsWith("VmHWM")).findFirst().orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", "")) / 1024.0;
    }

    record Mark(long records, long wallNs, long cpuNs) {
        static Mark at(long records) {
            long cpu = ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
            return new Mark(records, System.nanoTime(), cpu);
        }
    }

    /** Times the records from 40% to 90% of them all, which leaves the JVM time to warm up. */
    static class Window {
        static final int STEP = 0x10000;
        private final AtomicLong seen = new AtomicLong();
        private final long total;
        private volatile Mark open, close;

        Window(long total) {
            this.total = total;
        }

        /** Each task calls this after every STEP records. */
        void step() {
            long records = seen.addAndGet(STEP);
            if (open == null && records >= total * 0.4) open = Mark.at(records);
            if (close == null && records >= total * 0.9) close = Mark.at(records);
        }

        double perSecond() {
            return (close.records - open.records) * 1e9 / (close.wallNs - open.wallNs);
        }

        double cpuNsEach() {
            return (close.cpuNs - open.cpuNs) / (double) (close.records - open.records);
        }
    }
}
