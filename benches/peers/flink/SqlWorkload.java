import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;

/**
 * {@code SqlWorkload PARALLELISM CHECKED_TABLES TIMED_TABLES} takes a query from each line of its input. It prints the
 * changelog over the first tables, and then the seconds that the query takes over the second, into a blackhole.
 */
public final class SqlWorkload {
    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String query; (query = in.readLine()) != null; ) {
            run(args[0], args[1], query, "print");
            System.gc();
            long start = System.nanoTime();
            run(args[0], args[2], query, "blackhole");
            System.out.println("seconds " + (System.nanoTime() - start) / 1e9);
        }
        System.exit(0);
    }

    private static void run(String parallelism, String tables, String query, String sink) throws Exception {
        TableEnvironment env = TableEnvironment.create(
                Configuration.fromMap(Map.of("parallelism.default", parallelism, "pipeline.object-reuse", "true")));
        for (String statement : tables.strip().split(";")) {
            String[] quoted = statement.split("'");
            if (!quoted[0].strip().equals("SET")) {
                env.executeSql(statement);
            } else {
                env.getConfig().set(quoted[1], quoted[3]);
            }
        }
        env.sqlQuery(query).executeInsert(TableDescriptor.forConnector(sink).build()).await();
    }
}
