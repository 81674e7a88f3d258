import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.util.ArrayList;

/** The Nexmark events that the Rust program `events` has written to a file. */
class Events {
    interface Event { long time(); }
    record Person(long time, long id, String name, String city, String state) implements Event {}
    record Auction(long time, long id, long seller, long category) implements Event {}
    record Bid(long time, long auction, long bidder, long price) implements Event {}

    /** Static, so that the subtasks read it in place rather than from a serialized copy. */
    static Event[] all;

    static void load(String path) throws IOException {
        if (all != null) return;
        var events = new ArrayList<Event>();
        try (var in = new DataInputStream(new BufferedInputStream(new FileInputStream(path), 1 << 20))) {
            for (int kind; (kind = in.read()) >= 0; ) {
                events.add(switch (kind) {
                    case 'p' -> new Person(in.readLong(), in.readLong(), in.readUTF(), in.readUTF(), in.readUTF());
                    case 'a' -> new Auction(in.readLong(), in.readLong(), in.readLong(), in.readLong());
                    case 'b' -> new Bid(in.readLong(), in.readLong(), in.readLong(), in.readLong());
                    default -> throw new IOException("not a file of events: " + path);
                });
            }
        }
        all = events.toArray(Event[]::new);
        System.gc(); // or the job's collections would pay for moving them to the old generation
    }
}
