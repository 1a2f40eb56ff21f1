# shellcheck shell=bash disable=SC2034 # The other scripts read the variables.
# The last Hadoop 2, with its defaults as far as one machine allows.

hadoop_version=2.10.2
tools_version=2.10.2
hive_version=2.3.9
java_version=8

profile_configure() { configure_hadoop_2; }

configure_hadoop_2() {
    add_properties hdfs <<END
dfs.namenode.acls.enabled=false
# Hadoop 2 takes no unit.
dfs.heartbeat.interval=1
END
    add_properties core <<<hadoop.security.group.mapping=org.apache.hadoop.security.ShellBasedUnixGroupsMapping
}
