# shellcheck shell=bash
# Each generation of Spark, on a plain cluster and on a secured one.

# with_each_spark FUNCTION CLUSTER_OPTION...
with_each_spark() (
  export HOWDAH_CLUSTER_DIR=/tmp/howdah-spark-$$ HOWDAH_CLUSTER_PORT=24400 HOWDAH_SPARK_VERSION
  trap 'tests/cluster/cluster destroy' EXIT
  tests/cluster/cluster "${@:2}" start hdfs yarn
  for HOWDAH_SPARK_VERSION in 3.5.10 4.3.0; do
    tests/cluster/cluster install spark
    stage "Spark $HOWDAH_SPARK_VERSION" "$1"
  done
)

test_with_secure_spark() (
  eval "$(tests/cluster/cluster env)"
  test_ignored needs_secure_yarn
)

test_each_spark() {
  with_each_spark test_with_spark
  with_each_spark test_with_secure_spark --kerberos
}
