import java.util.Arrays;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.functions.CoGroupFunction;
import org.apache.flink.api.common.functions.FlatJoinFunction;
import org.apache.flink.api.common.functions.RichMapPartitionFunction;
import org.apache.flink.api.common.operators.Order;
import org.apache.flink.api.common.operators.base.JoinOperatorBase.JoinHint;
import org.apache.flink.api.common.operators.base.ReduceOperatorBase.CombineHint;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.DataSet;
import org.apache.flink.api.java.ExecutionEnvironment;
import org.apache.flink.api.java.io.DiscardingOutputFormat;
import org.apache.flink.api.java.tuple.Tuple1;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.util.Collector;

/** The batch workloads on Flink 1.20's DataSet API: WORKLOAD PARALLELISM RECORDS. Prints the second, warm run. */
@SuppressWarnings("deprecation") // the whole DataSet API is
public class BatchWorkloads {
    static final long GROUPS = 1_000_000;
    static final int PAGERANK_STEPS = 10;
    static final long FIRST_RANK = 1 << 30;

    static final TypeInformation<Tuple2<Long, Long>> LONGS = Types.TUPLE(Types.LONG, Types.LONG);
    static final TypeInformation<Tuple2<Integer, Integer>> INTS = Types.TUPLE(Types.INT, Types.INT);
    static final TypeInformation<Tuple2<Integer, Long>> RANKS = Types.TUPLE(Types.INT, Types.LONG);

    static final AtomicLong CHECKSUM = new AtomicLong();
    /** Each subtask's part of a sorted output. */
    static final TreeMap<Integer, Part> PARTS = new TreeMap<>();

    /** `weighted` is the sum of each value times its position in this part. */
    record Part(long count, long sum, long weighted) {}

    public static void main(String[] args) throws Exception {
        long millis = 0;
        for (int run = 0; run < 2; run++) {
            CHECKSUM.set(0);
            PARTS.clear();
            var config = new Configuration();
            config.setString("taskmanager.numberOfTaskSlots", args[1]);
            // A local environment's default of 128 MB would spill every workload to disk.
            config.setString("taskmanager.memory.managed.size", "2g");
            var env = ExecutionEnvironment.createLocalEnvironment(config);
            env.setParallelism(Integer.parseInt(args[1]));
            env.getConfig().enableObjectReuse();
            build(env, args[0], Long.parseLong(args[2]));
            millis = env.execute().getNetRuntime();
        }
        long checksum = CHECKSUM.get(), start = 0;
        for (Part part : PARTS.values()) {
            checksum += part.weighted + start * part.sum;
            start += part.count;
        }
        System.out.printf("%.4f %s%n", millis / 1000.0, Long.toUnsignedString(checksum));
    }

    static void build(ExecutionEnvironment env, String workload, long n) {
        DataSet<Long> indices = env.generateSequence(0, n - 1);
        switch (workload) {
            case "join" -> join(indices, n).output(new Sum());
            case "group-by" -> groupBy(indices).output(new Sum());
            case "sort" -> sort(indices).mapPartition(new Ranked()).output(new DiscardingOutputFormat<>());
            case "pagerank" -> pagerank(indices, n / 10).output(new Sum());
            case "components" -> components(indices, n / 2).output(new Sum());
            default -> throw new IllegalArgumentException("no such workload: " + workload);
        }
    }

    static DataSet<Long> join(DataSet<Long> indices, long n) {
        var orders = indices.map(i -> Tuple2.of(key(i, n / 10), i)).returns(LONGS);
        var customers = indices.getExecutionEnvironment().generateSequence(0, n / 10 - 1)
                .map(j -> Tuple2.of(j, record(j))).returns(LONGS);
        return orders.join(customers, JoinHint.REPARTITION_HASH_SECOND).where(0).equalTo(0)
                .with((order, customer) -> order.f1 ^ customer.f1).returns(Types.LONG);
    }

    static DataSet<Long> groupBy(DataSet<Long> indices) {
        return indices.map(i -> Tuple2.of(key(i, GROUPS), i)).returns(LONGS)
                .groupBy(0).reduce(BatchWorkloads::add).setCombineHint(CombineHint.HASH)
                .map(total -> record(total.f0 ^ total.f1));
    }

    /** The records with their top bit flipped, which makes Java's signed order the unsigned one. */
    static DataSet<Tuple1<Long>> sort(DataSet<Long> indices) {
        return indices.map(i -> Tuple1.of(record(i) ^ Long.MIN_VALUE)).returns(Types.TUPLE(Types.LONG))
                .partitionCustom((Long x, int parts) -> (int) ((((x ^ Long.MIN_VALUE) >>> 32) * parts) >>> 32), 0)
                .sortPartition(0, Order.ASCENDING);
    }

    static DataSet<Long> pagerank(DataSet<Long> indices, long count) {
        var edges = indices.map(i -> edge(i, count)).returns(INTS);
        var loop = vertices(indices, count).map(v -> Tuple2.of(v.f0, FIRST_RANK)).returns(RANKS).iterate(PAGERANK_STEPS);
        var next = loop.join(adjacency(vertices(indices, count), edges), JoinHint.REPARTITION_HASH_SECOND)
                .where(0).equalTo(0).with(new SendShares())
                .groupBy(0).reduce(BatchWorkloads::add).setCombineHint(CombineHint.HASH)
                .map(total -> Tuple2.of(total.f0, FIRST_RANK * 15 / 100 + total.f1 * 85 / 100)).returns(RANKS)
                .withForwardedFields("f0");
        return loop.closeWith(next).map(rank -> record(rank.f0 ^ rank.f1));
    }

    static DataSet<Long> components(DataSet<Long> indices, long count) {
        var edges = indices.flatMap((Long i, Collector<Tuple2<Integer, Integer>> out) -> {
            var edge = edge(i, count);
            out.collect(edge.swap());
            out.collect(edge);
        }).returns(INTS);
        var loop = vertices(indices, count).iterateDelta(vertices(indices, count), Integer.MAX_VALUE, 0);
        var changes = loop.getWorkset().join(adjacency(vertices(indices, count), edges), JoinHint.REPARTITION_HASH_SECOND)
                .where(0).equalTo(0).with(new SendLabel())
                .groupBy(0).reduce((a, b) -> a.f1 <= b.f1 ? a : b).setCombineHint(CombineHint.HASH)
                .join(loop.getSolutionSet()).where(0).equalTo(0).with(new KeepLower()).withForwardedFieldsFirst("*");
        return loop.closeWith(changes, changes).map(label -> (long) label.f1);
    }

    /** Every vertex, labelled with its own id. */
    static DataSet<Tuple2<Integer, Integer>> vertices(DataSet<Long> indices, long count) {
        return indices.getExecutionEnvironment().generateSequence(0, count - 1)
                .map(v -> Tuple2.of(v.intValue(), v.intValue())).returns(INTS);
    }

    /** Every vertex with its targets, even if it has none. */
    static DataSet<Tuple2<Integer, int[]>> adjacency(
            DataSet<Tuple2<Integer, Integer>> vertices, DataSet<Tuple2<Integer, Integer>> edges) {
        return vertices.coGroup(edges).where(0).equalTo(0).with(new Targets()).withForwardedFieldsFirst("f0");
    }

    static <K> Tuple2<K, Long> add(Tuple2<K, Long> total, Tuple2<K, Long> pair) {
        total.f1 += pair.f1;
        return total;
    }

    static long record(long i) {
        long x = i * 0x9E3779B97F4A7C15L;
        return x ^ (x >>> 32);
    }

    static long key(long i, long keys) {
        return ((record(record(i)) >>> 32) * keys) >>> 32;
    }

    static Tuple2<Integer, Integer> edge(long i, long vertices) {
        return Tuple2.of((int) key(2 * i, vertices), (int) key(2 * i + 1, vertices));
    }

    static class Targets
            implements CoGroupFunction<Tuple2<Integer, Integer>, Tuple2<Integer, Integer>, Tuple2<Integer, int[]>> {
        int[] targets = new int[16];

        public void coGroup(Iterable<Tuple2<Integer, Integer>> vertex, Iterable<Tuple2<Integer, Integer>> edges,
                Collector<Tuple2<Integer, int[]>> out) {
            int degree = 0;
            for (var edge : edges) {
                if (degree == targets.length) targets = Arrays.copyOf(targets, 2 * degree);
                targets[degree++] = edge.f1;
            }
            out.collect(Tuple2.of(vertex.iterator().next().f0, Arrays.copyOf(targets, degree)));
        }
    }

    static class SendShares
            implements FlatJoinFunction<Tuple2<Integer, Long>, Tuple2<Integer, int[]>, Tuple2<Integer, Long>> {
        public void join(Tuple2<Integer, Long> rank, Tuple2<Integer, int[]> row, Collector<Tuple2<Integer, Long>> out) {
            Long share = rank.f1 / Math.max(row.f1.length, 1);
            out.collect(Tuple2.of(rank.f0, 0L)); // keeps a vertex that receives nothing
            for (int target : row.f1) out.collect(Tuple2.of(target, share));
        }
    }

    static class SendLabel
            implements FlatJoinFunction<Tuple2<Integer, Integer>, Tuple2<Integer, int[]>, Tuple2<Integer, Integer>> {
        public void join(Tuple2<Integer, Integer> label, Tuple2<Integer, int[]> row,
                Collector<Tuple2<Integer, Integer>> out) {
            for (int target : row.f1) {
                if (label.f1 < target) out.collect(Tuple2.of(target, label.f1));
            }
        }
    }

    static class KeepLower
            implements FlatJoinFunction<Tuple2<Integer, Integer>, Tuple2<Integer, Integer>, Tuple2<Integer, Integer>> {
        public void join(Tuple2<Integer, Integer> offer, Tuple2<Integer, Integer> label,
                Collector<Tuple2<Integer, Integer>> out) {
            if (offer.f1 < label.f1) out.collect(offer);
        }
    }

    static class Ranked extends RichMapPartitionFunction<Tuple1<Long>, Long> {
        public void mapPartition(Iterable<Tuple1<Long>> sorted, Collector<Long> out) {
            long count = 0, sum = 0, weighted = 0;
            for (var flipped : sorted) {
                long value = flipped.f0 ^ Long.MIN_VALUE;
                weighted += count++ * value;
                sum += value;
            }
            synchronized (PARTS) {
                PARTS.put(getRuntimeContext().getTaskInfo().getIndexOfThisSubtask(), new Part(count, sum, weighted));
            }
        }
    }

    static class Sum extends DiscardingOutputFormat<Long> {
        long sum;
        public void writeRecord(Long value) { sum += value; }
        public void close() { CHECKSUM.addAndGet(sum); }
    }
}
