import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;

/**
 * {@code SqlWorkload PARALLELISM QUERY CHECKED_TABLES TIMED_TABLES} prints the query's changelog over the first tables,
 * which warms the JVM. Its last line has the seconds that the query then takes over the second, into a blackhole.
 */
public final class SqlWorkload {
    public static void main(String[] args) throws Exception {
        run(args[0], args[2], args[1], "print");
        long start = System.nanoTime();
        run(args[0], args[3], args[1], "blackhole");
        System.out.println((System.nanoTime() - start) / 1e9);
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
