import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.AllWindowFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The event-time jobs of `Workloads`, each as the stream of its results' digests. */
class TimedWorkloads {
    static final Duration WINDOW = Duration.ofSeconds(10), Q5_SLIDE = Duration.ofSeconds(2);
    static final Duration SESSION_GAP = Duration.ofSeconds(10), SLIDE = Duration.ofSeconds(1);
    static final Set<String> Q3_STATES = Set.of("or", "id", "ca");

    static final TypeInformation<Tuple2<Long, Long>> PAIR = Types.TUPLE(Types.LONG, Types.LONG);
    static final TypeInformation<Tuple3<Long, Long, Long>> TRIPLE = Types.TUPLE(Types.LONG, Types.LONG, Types.LONG);
    static final TypeInformation<Tuple4<Long, String, String, String>> PERSON =
            Types.TUPLE(Types.LONG, Types.STRING, Types.STRING, Types.STRING);

    static DataStream<Long> nexmark(StreamExecutionEnvironment env, String query, String file) throws IOException {
        Events.load(file);
        var source = new Dealt<>(Events.all.length, i -> Events.all[(int) i], i -> Events.all[(int) i].time());
        // With object reuse, an event reaches the chained operators without being copied.
        var type = Types.GENERIC(Events.Event.class);
        var events = env.fromSource(source, WatermarkStrategy.noWatermarks(), "events", type);
        return switch (query) {
            case "q1" -> select(events, Events.Bid.class, Types.LONG,
                    bid -> digest(bid.auction(), bid.bidder(), bid.price() * 908 / 1000, bid.time()));
            case "q2" -> select(events, Events.Bid.class, Types.LONG,
                    bid -> bid.auction() % 123 == 0 ? digest(bid.auction(), bid.price()) : null);
            case "q3" -> q3(events);
            case "q5" -> q5(events);
            case "q7" -> q7(events);
            case "q8" -> q8(events);
            case "q11" -> sums(select(events, Events.Bid.class, PAIR, bid -> Tuple2.of(bid.bidder(), 1L)),
                    EventTimeSessionWindows.withGap(SESSION_GAP), Types.LONG,
                    (bidder, window, count) -> digest(bidder, count, window.getStart(), window.getEnd()));
            default -> throw new IllegalArgumentException("no such workload: " + query);
        };
    }

    static DataStream<Long> q3(DataStream<Events.Event> events) {
        var persons = select(events, Events.Person.class, PERSON,
                p -> Q3_STATES.contains(p.state()) ? Tuple4.of(p.id(), p.name(), p.city(), p.state()) : null);
        var auctions = select(events, Events.Auction.class, PAIR,
                auction -> auction.category() == 10 ? Tuple2.of(auction.seller(), auction.id()) : null);
        return persons.keyBy(person -> person.f0).connect(auctions.keyBy(auction -> auction.f0)).process(new Join());
    }

    static DataStream<Long> q5(DataStream<Events.Event> events) {
        var bids = select(events, Events.Bid.class, PAIR, bid -> Tuple2.of(bid.auction(), 1L));
        return highest(sums(bids, SlidingEventTimeWindows.of(WINDOW, Q5_SLIDE), PAIR,
                (auction, window, count) -> Tuple2.of(count, auction)), Q5_SLIDE);
    }

    static DataStream<Long> q7(DataStream<Events.Event> events) {
        var bids = select(events, Events.Bid.class, TRIPLE, bid -> Tuple3.of(bid.price(), bid.auction(), bid.bidder()));
        return highest(bids, WINDOW);
    }

    /** Both sides in one stream of (id, name or else "", whether it sells), so a window keeps one value a person. */
    static DataStream<Long> q8(DataStream<Events.Event> events) {
        TypeInformation<Tuple3<Long, String, Boolean>> type = Types.TUPLE(Types.LONG, Types.STRING, Types.BOOLEAN);
        WindowFunction<Tuple3<Long, String, Boolean>, Long, Long, TimeWindow> result = (id, window, merged, out) -> {
            var person = merged.iterator().next();
            if (person.f2 && !person.f1.isEmpty()) out.collect(digest(id, text(person.f1), window.getStart()));
        };
        return select(events, Events.Person.class, type, person -> Tuple3.of(person.id(), person.name(), false))
                .union(select(events, Events.Auction.class, type, auction -> Tuple3.of(auction.seller(), "", true)))
                .keyBy(mention -> mention.f0).window(TumblingEventTimeWindows.of(WINDOW))
                .reduce((a, b) -> Tuple3.of(a.f0, a.f1.isEmpty() ? b.f1 : a.f1, a.f2 || b.f2), result, Types.LONG);
    }

    static DataStream<Long> sliding(StreamExecutionEnvironment env, Duration size, long count) {
        var source = new Dealt<>(count,
                i -> Tuple2.of(Workloads.key(i, 1000), Workloads.record(i) >>> 40), i -> i / 10);
        return sums(env.fromSource(source, WatermarkStrategy.noWatermarks(), "readings", PAIR),
                SlidingEventTimeWindows.of(size, SLIDE), Types.LONG,
                (key, window, sum) -> digest(key, window.getEnd(), sum));
    }

    /** What `pick` makes of each event of one kind, unless that is null. */
    static <E, T> DataStream<T> select(
            DataStream<Events.Event> events, Class<E> kind, TypeInformation<T> type, MapFunction<E, T> pick) {
        return events.flatMap((event, out) -> {
            T picked = kind.isInstance(event) ? pick.map(kind.cast(event)) : null;
            if (picked != null) out.collect(picked);
        }, type);
    }

    interface Result<T> extends Serializable { T of(long key, TimeWindow window, long sum); }

    /** The `result` of each key's sum in each window. */
    static <T> DataStream<T> sums(DataStream<Tuple2<Long, Long>> pairs, WindowAssigner<Object, TimeWindow> windows,
            TypeInformation<T> type, Result<T> result) {
        WindowFunction<Long, T, Long, TimeWindow> emit =
                (key, window, sum, out) -> out.collect(result.of(key, window, sum.iterator().next()));
        return pairs.keyBy(pair -> pair.f0).window(windows).aggregate(new Add(), emit, Types.LONG, type);
    }

    /** The digest of each tumbling window's end and highest tuple of longs. */
    static <T extends Tuple> DataStream<Long> highest(DataStream<T> tuples, Duration size) {
        AllWindowFunction<T, Long, TimeWindow> result = (window, highest, out) -> {
            T tuple = highest.iterator().next();
            long[] fields = new long[1 + tuple.getArity()];
            fields[0] = window.getEnd();
            for (int i = 1; i < fields.length; i++) fields[i] = tuple.<Long>getField(i - 1);
            out.collect(digest(fields));
        };
        return tuples.windowAll(TumblingEventTimeWindows.of(size)).reduce(TimedWorkloads::higher, result, Types.LONG);
    }

    static <T extends Tuple> T higher(T a, T b) {
        for (int i = 0; i < a.getArity(); i++) {
            int order = Long.compare(a.<Long>getField(i), b.<Long>getField(i));
            if (order != 0) return order > 0 ? a : b;
        }
        return a;
    }

    static long digest(long... fields) {
        long digest = 1;
        for (long field : fields) digest = Workloads.record(digest ^ field);
        return digest;
    }

    static long text(String ascii) {
        long hash = 0;
        for (int i = 0; i < ascii.length(); i++) hash = hash * 31 + ascii.charAt(i);
        return hash;
    }

    static class Add implements AggregateFunction<Tuple2<Long, Long>, Long, Long> {
        public Long createAccumulator() { return 0L; }
        public Long add(Tuple2<Long, Long> pair, Long sum) { return sum + pair.f1; }
        public Long merge(Long a, Long b) { return a + b; }
        public Long getResult(Long sum) { return sum; }
    }

    /** Ids are unique, so an auction is kept only until its seller comes. */
    static class Join
            extends KeyedCoProcessFunction<Long, Tuple4<Long, String, String, String>, Tuple2<Long, Long>, Long> {
        ValueState<Tuple4<Long, String, String, String>> seller;
        ListState<Long> waiting;

        public void open(OpenContext context) {
            seller = getRuntimeContext().getState(new ValueStateDescriptor<>("seller", PERSON));
            waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Types.LONG));
        }

        public void processElement1(Tuple4<Long, String, String, String> person, Context context, Collector<Long> out)
                throws Exception {
            seller.update(person);
            for (long auction : waiting.get()) out.collect(result(person, auction));
            waiting.clear();
        }

        public void processElement2(Tuple2<Long, Long> auction, Context context, Collector<Long> out) throws Exception {
            var person = seller.value();
            if (person == null) waiting.add(auction.f1);
            else out.collect(result(person, auction.f1));
        }

        static long result(Tuple4<Long, String, String, String> person, long auction) {
            return digest(text(person.f1), text(person.f2), text(person.f3), auction);
        }
    }
}
