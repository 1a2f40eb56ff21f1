import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Iterator;
import java.util.Properties;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;

/** What an Oozie workflow brings: a mapper and a reducer with no driver, and a main that reports. */
public class OldJob {
    public static class Words extends MapReduceBase implements Mapper<LongWritable, Text, Text, IntWritable> {
        public void map(LongWritable at, Text line, OutputCollector<Text, IntWritable> out, Reporter reporter)
                throws IOException {
            for (String word : line.toString().split(" ")) {
                out.collect(new Text(word), new IntWritable(1));
                reporter.incrCounter("old", "words", 1);
            }
        }
    }

    public static class Sum extends MapReduceBase implements Reducer<Text, IntWritable, Text, IntWritable> {
        public void reduce(Text word, Iterator<IntWritable> ones, OutputCollector<Text, IntWritable> out,
                Reporter reporter) throws IOException {
            int sum = 0;
            while (ones.hasNext()) {
                sum += ones.next().get();
            }
            out.collect(word, new IntWritable(sum));
        }
    }

    public static void main(String[] args) throws IOException {
        Properties outputs = new Properties();
        outputs.setProperty("place", "a=b: \u5317\u4eac\\");
        try (OutputStream file = new FileOutputStream(System.getProperty("oozie.action.output.properties"))) {
            outputs.store(file, "for the next step");
        }
    }
}
