# shellcheck shell=bash disable=SC2154 # `cluster` sets the variables.
# Spark, as PyPI's pyspark has it: a site's settings for it, its Thrift server, and a metastore.

spark_version=${HOWDAH_SPARK_VERSION:-3.5.10}
spark_home=$cache/pyspark-$spark_version
spark_conf=$dir/spark-$spark_version

add_listeners 64 spark-thrift spark-driver spark-blocks spark-metastore
add_daemons spark-thrift spark-metastore

spark_env() {
    echo "HOWDAH_TEST_SPARK_URL=hive2://$(address spark-thrift)/default"
    echo "HOWDAH_TEST_SPARK_HOME=$spark_home"
    echo "HOWDAH_TEST_SPARK_CONF=$spark_conf"
    echo "HOWDAH_TEST_SPARK_METASTORE=thrift://localhost:$(port spark-metastore)"
    write_spark_conf
}

# Small, quick to start, and on loopback.
write_spark_conf() {
    local quick='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true' python
    python=$(python3 -c 'import sys; print(sys.executable)')
    ! is_secure || quick+=" -Djava.security.krb5.conf=$dir/kerberos/krb5.conf"
    mkdir -p "$spark_conf"
    {
        printf 'spark.%s\n' {driver,executor,yarn.am}.{memory=512m,memoryOverhead=128m,extraJavaOptions="$quick"} \
            {yarn.appMasterEnv,executorEnv}.SPARK_LOCAL_IP=127.0.0.1 "pyspark.python=$python" \
            "yarn.jars=local:$spark_home/jars/*" yarn.am.waitTime=600s ui.enabled=false \
            executor.instances=1 sql.shuffle.partitions=2
    } >"$spark_conf/spark-defaults.conf"
    cat >"$spark_conf/spark-env.sh" <<END
export SPARK_LOCAL_IP=127.0.0.1 LD_PRELOAD=$hadoop_home/loopback.so
export SPARK_LAUNCHER_OPTS='$quick' SPARK_SUBMIT_OPTS="$quick \$SPARK_SUBMIT_OPTS"
END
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

# From Spark's own jars: its client of Hive 2.3 cannot talk to the metastore of Hive 4.0.1.
spark-metastore_launch() {
    local home=$dir/data/spark-metastore
    mkdir -p "$home"
    {
        echo "javax.jdo.option.ConnectionURL=jdbc:derby:$home/metastore;create=true"
        echo hive.metastore.warehouse.dir=/user/hive/spark
        echo hive.metastore.schema.verification=false
        echo datanucleus.schema.autoCreateAll=true
        echo hive.async.log.enabled=false
    } | to_xml >"$home/hive-site.xml"
    spawn spark-metastore -Xmx512m -Dderby.system.durability=test "-Dderby.system.home=$home" \
        -cp "$home:$dir/conf:$spark_home/jars/*" org.apache.hadoop.hive.metastore.HiveMetaStore \
        -p "$(port spark-metastore)"
}
