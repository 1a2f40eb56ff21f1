# Learns rents from floor areas with PySpark, checks the model on flats that it has not seen, and
# publishes its predictions. It runs in local mode, or unchanged on YARN. The data is made up.
#
#   howdah run pipeline.yaml
#   howdah result get rents 7
#   howdah run pipeline.yaml -p max_error=0.01      # the check fails, and nothing is published
name: rents
params:
  max_error: 0.1             # of the rent, on average
steps:
  - name: flats
    upload: flats.csv
  - name: model
    spark:
      app: train.py
      args: ["{{ steps.flats.path }}", "{{ step.output }}"]
  - name: predictions
    sql: |
      SELECT f.id, f.district, f.rent, round(m.base + m.per_m2 * f.area) AS predicted
      FROM flats f LEFT JOIN model m ON f.district = m.district
  - name: accurate
    verify:
      data: predictions
      unique: [id]
      not_null: [predicted]
      assert:
        - name: error on the flats that were held back
          overall: avg(if(id % 5 = 0, abs(predicted - rent) / rent, NULL)) <= {{ params.max_error }}
  - name: serve
    publish:
      data: predictions
      to:
        - kv: { name: rents, key: id }
