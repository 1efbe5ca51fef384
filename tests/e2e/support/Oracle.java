// Evaluates SQL expressions row by row with Spark's Catalyst, without a session or a job.
//
// Each line of input is a request of oracle.py, and each line of output its list of answers.
import static scala.jdk.javaapi.CollectionConverters.asJava;
import static scala.jdk.javaapi.CollectionConverters.asScala;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.catalyst.*;
import org.apache.spark.sql.catalyst.analysis.*;
import org.apache.spark.sql.catalyst.catalog.*;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.catalyst.optimizer.*;
import org.apache.spark.sql.catalyst.parser.CatalystSqlParser;
import org.apache.spark.sql.catalyst.plans.logical.*;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.catalyst.util.*;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.*;
import org.apache.spark.unsafe.types.UTF8String;
import scala.Option;

public class Oracle {
    static final HexFormat HEX = HexFormat.of();
    static final Analyzer ANALYZER =
        new Analyzer(new SessionCatalog(new InMemoryCatalog(new org.apache.spark.SparkConf(),
                                            new org.apache.hadoop.conf.Configuration()),
            FunctionRegistry.builtin()));

    static Object[] collect(JsonNode list, IntFunction<Object> item) {
        return IntStream.range(0, list.size()).mapToObj(item).toArray();
    }

    // A value in Catalyst's own form.
    static Object decode(JsonNode value, DataType type) {
        if (value.isNull())
            return null;
        if (type instanceof StructType struct)
            return new GenericInternalRow(
                collect(value, i -> decode(value.get(i), struct.apply(i).dataType())));
        if (type instanceof ArrayType array)
            return new GenericArrayData(
                collect(value, i -> decode(value.get(i), array.elementType())));
        if (type instanceof MapType map)
            return ArrayBasedMapData.apply(
                collect(value, i -> decode(value.get(i).get(0), map.keyType())),
                collect(value, i -> decode(value.get(i).get(1), map.valueType())));
        if (type instanceof DecimalType decimal)
            return Decimal.apply(
                new BigDecimal(value.asText()), decimal.precision(), decimal.scale());
        return switch (type.typeName()) {
            case "boolean" -> value.asBoolean();
            case "byte" -> (Object) (byte) value.asInt();
            case "short" -> (Object) (short) value.asInt();
            case "integer", "date" -> (Object) value.asInt();
            case "float" -> (Object) (float) Double.parseDouble(value.asText());
            case "double" -> (Object) Double.parseDouble(value.asText());
            case "string" -> UTF8String.fromString(value.asText());
            case "binary" -> HEX.parseHex(value.asText());
            default -> (Object) value.asLong();
        };
    }

    static UnaryOperator<InternalRow> compile(LogicalPlan plan) {
        if (plan instanceof LocalRelation)
            return row -> row;
        Project project = (Project) plan;
        UnaryOperator<InternalRow> child = compile(project.child());
        List<Expression> list = new ArrayList<>();
        asJava(project.projectList()).forEach(named -> list.add((Expression) named));
        var projection = new InterpretedProjection(asScala(list).toList(), project.child().output());
        projection.initialize(0);
        return row -> projection.apply(child.apply(row));
    }

    // Applies only the optimizer's rules that an expression cannot run without.
    static LogicalPlan analyse(String sql, StructType schema) throws Exception {
        Expression parsed = new CatalystSqlParser().parseExpression(sql);
        NamedExpression named = new UnresolvedAlias(parsed, Option.empty());
        List<Attribute> columns = new ArrayList<>(asJava(DataTypeUtils.toAttributes(schema)));
        var input = new LocalRelation(asScala(columns).toList(),
            asScala(List.<InternalRow>of()).toList(), false, Option.empty());
        LogicalPlan plan = new Project(asScala(List.of(named)).toList(), input);
        plan = ANALYZER.executeAndCheck(plan, new QueryPlanningTracker(Option.empty()));
        return RewriteWithExpression.apply(ComputeCurrentTime.apply(ReplaceExpressions.apply(plan)));
    }

    static Map<String, String> failure(Throwable error) {
        String name = error instanceof SparkThrowable spark ? spark.getCondition() : null;
        String message = error.toString();
        return Map.of("error", name == null || name.startsWith("_LEGACY") ? "" : name,
            "message", message.substring(0, Math.min(message.length(), 200)));
    }

    static Object answer(String sql, StructType schema, Object[] rows, String zone) {
        LogicalPlan plan;
        UnaryOperator<InternalRow> evaluate;
        try {
            plan = analyse(sql, schema);
            evaluate = compile(plan);
        } catch (Exception error) {
            return failure(error);
        }
        DataType type = plan.schema().apply(0).dataType();
        Cast print = new Cast(new BoundReference(0, type, true), DataTypes.StringType,
            Option.apply(zone), EvalMode.ANSI());
        List<Object> values = new ArrayList<>();
        for (Object row : rows) {
            try {
                InternalRow result = evaluate.apply((InternalRow) row);
                values.add(result.isNullAt(0)        ? null
                        : type instanceof BinaryType ? HEX.formatHex(result.getBinary(0))
                                                     : print.eval(result).toString());
            } catch (Exception | AssertionError | OutOfMemoryError | StackOverflowError error) {
                values.add(failure(error));
            }
        }
        return Map.of("type", type.catalogString(), "values", values);
    }

    public static void main(String[] arguments) throws IOException {
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        SQLConf.get().setConfString("spark.sql.ansi.enabled", "true");
        for (String line; (line = input.readLine()) != null;) {
            JsonNode request = json.readTree(line);
            String zone = request.get("zone").asText();
            SQLConf.get().setConfString("spark.sql.session.timeZone", zone);
            StructType schema = StructType.fromDDL(request.get("schema").asText());
            JsonNode given = request.get("rows"), sql = request.get("expressions");
            Object[] rows = collect(given, i -> decode(given.get(i), schema));
            System.out.write(json.writeValueAsBytes(
                collect(sql, i -> answer(sql.get(i).asText(), schema, rows, zone))));
            System.out.println();
        }
    }
}
