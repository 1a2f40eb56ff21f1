# Gives what halves.py does, with no Spark.
name: halves
params: { day: null }
steps:
  - name: count
    shell:
      run: printf '%s\t%s\t100\n' even $HOWDAH_PARAM_DAY odd $HOWDAH_PARAM_DAY
      columns: { half: string, day: string, n: bigint }
