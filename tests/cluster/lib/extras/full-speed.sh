# shellcheck shell=bash disable=SC2154 # `cluster` sets the variables.
# Gives the daemons the JVM's optimising compiler, without which a DataNode sums checksums in software.

full-speed_configure() {
    # shellcheck disable=SC2016 # Hadoop's scripts expand it.
    echo 'export HADOOP_OPTS="$HADOOP_OPTS -XX:TieredStopAtLevel=4 -Xms512m"' >>"$dir/conf/hadoop-env.sh"
}
