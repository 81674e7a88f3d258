import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Flink's program for `../checkpoints`, which describes it. */
public class Checkpoints {
    static final long LOOK_MILLIS = 2;
    static volatile boolean hasResult;

    public static void main(String[] args) throws Exception {
        var config = new Configuration().set(StateBackendOptions.STATE_BACKEND, "hashmap");
        long interval = Long.parseLong(args[4]);
        if (interval > 0) {
            config.set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(interval))
                    .set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, "file://" + args[5]);
        }
        var job = start(config, args);
        while (Dealt.EMITTED.get() < Long.parseLong(args[2])) Thread.sleep(LOOK_MILLIS);
        long started = System.nanoTime(), first = Dealt.EMITTED.get(), last = first, movedAt = started, stall = 0;
        while (System.nanoTime() - started < Long.parseLong(args[3]) * 1e9) {
            Thread.sleep(LOOK_MILLIS);
            stall = Math.max(stall, System.nanoTime() - movedAt);
            if (Dealt.EMITTED.get() > last) movedAt = System.nanoTime();
            last = Dealt.EMITTED.get();
        }
        String figures = (last - first) * 1e9 / (System.nanoTime() - started) + " " + stall / 1e9;
        if (interval > 0 && args[0].startsWith("keyed")) {
            var savepoint = job.stopWithSavepoint(false, "file://" + args[5], SavepointFormatType.NATIVE).get();
            System.gc();
            hasResult = false;
            long restarted = System.nanoTime();
            start(config.set(StateRecoveryOptions.SAVEPOINT_PATH, savepoint), args);
            while (!hasResult) Thread.sleep(LOOK_MILLIS);
            figures += " " + (System.nanoTime() - restarted) / 1e9;
        }
        System.out.println(figures);
        Runtime.getRuntime().halt(0);
    }

    /** Starts the workload on an endless input. */
    static JobClient start(Configuration config, String[] args) throws Exception {
        var env = StreamExecutionEnvironment.createLocalEnvironment(Integer.parseInt(args[1]), config);
        env.getConfig().enableObjectReuse();
        DataStream<Long> results;
        if (args[0].equals("q5")) {
            Events.load(args[6]);
            int count = Events.all.length;
            long lap = Events.all[count - 1].time() - Events.all[0].time() + 1;
            var source = new Dealt<>(Long.MAX_VALUE / 2, i -> Events.all[(int) (i % count)],
                    i -> Events.all[(int) (i % count)].time() + i / count * lap);
            var type = Types.GENERIC(Events.Event.class);
            results = TimedWorkloads.q5(env.fromSource(source, WatermarkStrategy.noWatermarks(), "events", type));
        } else {
            var source = new Dealt<Long>(Long.MAX_VALUE / 2, i -> i, i -> 0);
            results = Workloads.keyed(env.fromSource(source, WatermarkStrategy.noWatermarks(), "indices", Types.LONG), args[0]);
        }
        results.filter(result -> hasResult || (hasResult = true)).sinkTo(new Workloads.Sum());
        return env.executeAsync();
    }
}
