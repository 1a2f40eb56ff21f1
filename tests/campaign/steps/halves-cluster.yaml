name: halves
params: { day: null }
steps:
  - name: count
    engine: cluster
    spark:
      app: halves.py
      args: [/tmp/campaign/keys, "{{ params.day }}", "{{ step.output }}"]
      format: parquet
