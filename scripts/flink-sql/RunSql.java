import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.temporal.TemporalAccessor;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.CloseableIterator;

/**
 * Runs SQL scripts on Flink for {@code compare}. Each input line is a JSON array of statements, the
 * last of them a query. Each output line is {columns, types, rows} or {error}.
 */
public final class RunSql {
    private static final Pattern SET = Pattern.compile("(?i)SET\\s+'([^']*)'\\s*=\\s*'([^']*)'");

    public static void main(String[] args) throws Exception {
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err); // The print connector must not write among the answers.
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        ObjectMapper json = new ObjectMapper();
        for (String line; (line = in.readLine()) != null; ) {
            out.println(json.writeValueAsString(run(json.readValue(line, String[].class))));
        }
        System.exit(0);
    }

    private static Map<String, Object> run(String[] statements) {
        // The runtime mode is fixed when the environment is made, so every SET applies from the start.
        Configuration config = Configuration.fromMap(Map.of("parallelism.default", "1"));
        List<String> rest = new ArrayList<>();
        for (String statement : statements) {
            Matcher set = SET.matcher(statement);
            if (set.matches()) {
                config.setString(set.group(1), set.group(2));
            } else {
                rest.add(statement);
            }
        }
        String stage = "plan";
        try {
            TableEnvironment env = TableEnvironment.create(config);
            for (String statement : rest.subList(0, rest.size() - 1)) {
                env.executeSql(statement).await();
            }
            Table query = env.sqlQuery(rest.get(rest.size() - 1));
            TableResult result = query.execute();
            stage = "run";
            LogicalType type = query.getResolvedSchema().toSourceRowDataType().getLogicalType();
            return Map.of(
                    "columns", LogicalTypeChecks.getFieldNames(type),
                    "types", type.getChildren().stream().map(LogicalType::asSummaryString).toList(),
                    "rows", finalTable(result, type));
        } catch (Exception | AssertionError failure) {
            Throwable cause = failure;
            while (cause.getCause() != null) {
                cause = cause.getCause();
            }
            String message = cause.getMessage() == null ? cause.toString() : cause.getMessage();
            return Map.of("error", stage + ": " + message.lines().findFirst().orElse(""));
        }
    }

    /** Applies the changelog. */
    private static List<List<Object>> finalTable(TableResult result, LogicalType type) throws Exception {
        List<List<Object>> rows = new ArrayList<>();
        try (CloseableIterator<Row> changes = result.collect()) {
            while (changes.hasNext()) {
                Row change = changes.next();
                List<Object> row = new ArrayList<>(fields(change, type).values());
                if (change.getKind() == RowKind.INSERT || change.getKind() == RowKind.UPDATE_AFTER) {
                    rows.add(row);
                } else if (!rows.remove(row)) {
                    throw new IllegalStateException("the changelog retracts an absent row: " + row);
                }
            }
        }
        return rows;
    }

    private static Map<String, Object> fields(Row row, LogicalType type) {
        Map<String, Object> fields = new LinkedHashMap<>();
        List<String> names = LogicalTypeChecks.getFieldNames(type);
        for (int i = 0; i < names.size(); i++) {
            fields.put(names.get(i), plain(row.getField(i), type.getChildren().get(i)));
        }
        return fields;
    }

    /** The value as JSON holds it: ROW, MAP and MULTISET become objects, and bytes hexadecimal text. */
    private static Object plain(Object value, LogicalType type) {
        List<LogicalType> children = type.getChildren();
        if (value instanceof BigDecimal decimal) {
            return decimal.toPlainString();
        } else if (value == null || value instanceof Number || value instanceof Boolean) {
            return value;
        } else if (value instanceof Instant instant) {
            return plain(LocalDateTime.ofInstant(instant, ZoneOffset.UTC), type);
        } else if (value instanceof LocalDateTime || value instanceof LocalTime) {
            int digits = LogicalTypeChecks.getPrecision(type);
            String date = value instanceof LocalTime ? "" : "uuuu-MM-dd ";
            String fraction = digits == 0 ? "" : "." + "S".repeat(digits);
            return DateTimeFormatter.ofPattern(date + "HH:mm:ss" + fraction).format((TemporalAccessor) value);
        } else if (value instanceof byte[] bytes) {
            return HexFormat.of().formatHex(bytes);
        } else if (value instanceof Row row) {
            return fields(row, type);
        } else if (value instanceof Map<?, ?> map) {
            Map<String, Object> entries = new TreeMap<>();
            map.forEach((k, v) -> entries.put(
                    String.valueOf(plain(k, children.get(0))),
                    children.size() == 1 ? v : plain(v, children.get(1))));
            return entries;
        } else if (value.getClass().isArray()) {
            List<Object> items = new ArrayList<>();
            for (int i = 0; i < java.lang.reflect.Array.getLength(value); i++) {
                items.add(plain(java.lang.reflect.Array.get(value, i), children.get(0)));
            }
            return items;
        }
        return value.toString();
    }
}
