import org.apache.spark.sql.SparkSession;

/** Writes the numbers below its first argument to the folder in its second. */
public class Count {
    public static void main(String[] args) {
        SparkSession spark = SparkSession.builder().getOrCreate();
        spark.range(Long.parseLong(args[0])).coalesce(1).write().parquet(args[1]);
        spark.stop();
    }
}
