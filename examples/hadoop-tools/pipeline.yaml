# DistCp, Pig, and a Java MapReduce job that has classes but no driver, each as a step.
# It needs a cluster, and `pig` on the gateway's PATH.
#
#   howdah run pipeline.yaml -p backup=/tmp/words
name: hadoop-tools
params:
  backup:
  pig: pig                   # the command
steps:
  - name: texts
    upload: words.txt
  - name: copy
    shell: hadoop distcp -update "$FROM" "$HOWDAH_PARAM_BACKUP"
    env: { FROM: "{{ steps.texts.path }}" }
  - name: by_pig
    shell:
      run: |
        "$HOWDAH_PARAM_PIG" -param input="$INPUT" -param output="$OUTPUT" count.pig >&2
        hadoop fs -cat "$OUTPUT/part-*"
      files: count.pig
      columns: { word: string, total: bigint }
    env: { INPUT: "{{ steps.texts.path }}", OUTPUT: "{{ step.output }}-pig" }
  - name: by_java
    mapreduce:
      input: texts
      # Classes of the `mapred` API. Name the jar of your own in `libjars`.
      mapper: org.apache.hadoop.mapred.lib.TokenCountMapper
      reducer: org.apache.hadoop.mapred.lib.LongSumReducer
      properties:
        mapreduce.job.output.key.class: org.apache.hadoop.io.Text
        mapreduce.job.output.value.class: org.apache.hadoop.io.LongWritable
      columns: { word: string, total: bigint }
  - name: agree
    verify:
      data: by_java
      rows: { min: 1 }
      assert:
        - no_rows: |
            SELECT * FROM by_java j FULL JOIN by_pig p ON j.word = p.word
            WHERE NOT (j.total <=> p.total)
