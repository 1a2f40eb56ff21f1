# shellcheck shell=bash disable=SC2154 # `cluster` sets the variables.
# Spark, as PyPI's pyspark has it, and its Thrift server.

spark_version=${HOWDAH_SPARK_VERSION:-3.5.10}
spark_home=$cache/pyspark-$spark_version

add_listeners 64 spark-thrift spark-driver spark-blocks
add_daemons spark-thrift

spark_env() {
    echo "HOWDAH_TEST_SPARK_URL=hive2://$(address spark-thrift)/default"
    echo "HOWDAH_TEST_SPARK_HOME=$spark_home"
}

spark_install() { install_once "$spark_home" lay_out_spark; }

lay_out_spark() {
    echo "Fetching Spark $spark_version into $cache" >&2
    python3 -m venv "$spark_home/venv"
    "$spark_home/venv/bin/pip" install --quiet --no-deps --no-cache-dir "pyspark==$spark_version" >&2
    mv "$spark_home"/venv/lib/python*/site-packages/pyspark/{bin,jars,python} "$spark_home"
    rm -rf "$spark_home/venv"
}

# It runs queries in its own process, on the cluster's HDFS. Its zone is not UTC, so that a shifted
# timestamp shows. It acts as itself: with `doAs`, its tasks still would, and no write would succeed.
spark-thrift_launch() {
    local home=$dir/data/spark-thrift
    mkdir -p "$home"
    SPARK_LOCAL_IP=127.0.0.1 spawn spark-thrift -Xmx1g -Duser.timezone=Asia/Shanghai \
        --add-opens=java.base/sun.{nio.ch,nio.cs,util.calendar}=ALL-UNNAMED \
        --add-opens=java.base/java.lang.invoke=ALL-UNNAMED \
        -Dderby.system.durability=test "-Dderby.system.home=$home" "-Djava.io.tmpdir=$home" \
        -cp "$dir/conf:$spark_home/jars/*" org.apache.spark.deploy.SparkSubmit --master 'local[2]' \
        --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=2 \
        --conf spark.sql.warehouse.dir=/user/hive/spark \
        --conf "spark.driver.port=$(port spark-driver)" --conf "spark.blockManager.port=$(port spark-blocks)" \
        --class org.apache.spark.sql.hive.thriftserver.HiveThriftServer2 spark-internal \
        --hiveconf hive.server2.enable.doAs=false \
        --hiveconf hive.server2.thrift.bind.host=127.0.0.1 --hiveconf "hive.server2.thrift.port=$(port spark-thrift)"
}
