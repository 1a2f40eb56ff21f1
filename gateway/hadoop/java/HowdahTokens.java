// Hadoop 3's script runs no class that is in no package.
package howdah;

import java.io.DataOutputStream;
import java.io.FileOutputStream;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.v2.api.HSClientProtocol;
import org.apache.hadoop.mapreduce.v2.api.protocolrecords.GetDelegationTokenRequest;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.util.ConverterUtils;
import org.apache.hadoop.yarn.util.Records;

/** Writes the current user's delegation tokens to the file that its argument names. */
public class HowdahTokens {
    /** YARN would cancel tokens that it can renew at the end of a script's first application. */
    private static final String NO_RENEWER = "";

    public static void main(String[] args) throws Exception {
        Configuration conf = new YarnConfiguration(new JobConf());
        conf.setLong("yarn.resourcemanager.connect.max-wait.ms", 10000);
        conf.setInt("yarn.client.failover-max-attempts", 4);
        conf.setInt("dfs.client.failover.max.attempts", 4);
        conf.setInt("ipc.client.connect.max.retries", 2);
        Credentials tokens = new Credentials();
        FileSystem.get(conf).addDelegationTokens(NO_RENEWER, tokens);
        if (isSet(conf, "yarn.resourcemanager.address") || conf.getBoolean("yarn.resourcemanager.ha.enabled", false)) {
            add(tokens, ofResourceManager(conf));
        }
        if (isSet(conf, "mapreduce.jobhistory.address")) {
            try {
                add(tokens, ofHistoryServer(conf));
            } catch (Exception error) {
                // Most scripts never ask it, and must not lose their other tokens.
                error.printStackTrace();
            }
        }
        try (DataOutputStream file = new DataOutputStream(new FileOutputStream(args[0]))) {
            tokens.writeTokenStorageToStream(file);
        }
        System.exit(0);
    }

    private static boolean isSet(Configuration conf, String address) {
        String value = conf.getTrimmed(address, "");
        return !value.isEmpty() && !value.startsWith("0.0.0.0");
    }

    private static void add(Credentials tokens, Token<?> token) {
        tokens.addToken(token.getService(), token);
    }

    private static Token<?> ofResourceManager(Configuration conf) throws Exception {
        YarnClient yarn = YarnClient.createYarnClient();
        yarn.init(conf);
        yarn.start();
        Text service = ClientRMProxy.getRMDelegationTokenService(conf);
        return ConverterUtils.convertFromYarn(yarn.getRMDelegationToken(new Text(NO_RENEWER)), service);
    }

    private static Token<?> ofHistoryServer(Configuration conf) throws Exception {
        InetSocketAddress address = NetUtils.createSocketAddr(conf.getTrimmed("mapreduce.jobhistory.address"));
        HSClientProtocol server = (HSClientProtocol) YarnRPC.create(conf).getProxy(HSClientProtocol.class, address, conf);
        GetDelegationTokenRequest request = Records.newRecord(GetDelegationTokenRequest.class);
        request.setRenewer(NO_RENEWER);
        return ConverterUtils.convertFromYarn(server.getDelegationToken(request).getDelegationToken(), address);
    }
}
