import java.io.Serializable;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * A source whose subtask s of p emits records s, s + p, ... below `count`, whose times ascend. Flink's own sources
 * give each subtask a range, which would put the subtasks far apart in event time.
 */
record Dealt<T>(long count, At<T> record, Time time) implements Source<T, SourceSplit, Void> {
    interface At<T> extends Serializable { T at(long index); }
    interface Time extends Serializable { long at(long index); }

    /** Records between two watermarks. */
    static final int STEP = 4096;
    /** The records of all such sources so far, in whole steps. */
    static final AtomicLong EMITTED = new AtomicLong();

    public SourceReader<T, SourceSplit> createReader(SourceReaderContext context) {
        return new SourceReader<>() {
            final int subtasks = context.currentParallelism();
            long next = context.getIndexOfSubtask();

            public InputStatus pollNext(ReaderOutput<T> out) {
                for (int i = 0; i < STEP && next < count; i++, next += subtasks) {
                    out.collect(record.at(next), time.at(next));
                }
                EMITTED.addAndGet(STEP);
                if (next >= count) return InputStatus.END_OF_INPUT;
                // The usual `- 1` would close a session that the next record touches.
                out.emitWatermark(new Watermark(time.at(next) - 2));
                return InputStatus.MORE_AVAILABLE;
            }

            public CompletableFuture<Void> isAvailable() { return CompletableFuture.completedFuture(null); }
            public List<SourceSplit> snapshotState(long checkpoint) { return List.of(); }
            public void start() {}
            public void addSplits(List<SourceSplit> splits) {}
            public void notifyNoMoreSplits() {}
            public void close() {}
        };
    }

    public Boundedness getBoundedness() { return Boundedness.BOUNDED; }

    // There are no splits to hand out and no positions to keep.

    public SplitEnumerator<SourceSplit, Void> createEnumerator(SplitEnumeratorContext<SourceSplit> context) {
        return new SplitEnumerator<>() {
            public void start() {}
            public void handleSplitRequest(int subtask, String host) {}
            public void addSplitsBack(List<SourceSplit> splits, int subtask) {}
            public void addReader(int subtask) {}
            public Void snapshotState(long checkpoint) { return null; }
            public void close() {}
        };
    }

    public SplitEnumerator<SourceSplit, Void> restoreEnumerator(
            SplitEnumeratorContext<SourceSplit> context, Void state) {
        return createEnumerator(context);
    }

    public SimpleVersionedSerializer<SourceSplit> getSplitSerializer() { return new Nothing<>(); }
    public SimpleVersionedSerializer<Void> getEnumeratorCheckpointSerializer() { return new Nothing<>(); }

    static class Nothing<E> implements SimpleVersionedSerializer<E> {
        public int getVersion() { return 0; }
        public byte[] serialize(E value) { return new byte[0]; }
        public E deserialize(int version, byte[] bytes) { return null; }
    }
}
