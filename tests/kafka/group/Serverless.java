import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses settings as managed services do, for topics whose names ask for that. */
public class Serverless implements CreateTopicPolicy {
    private static final Set<String> EDITABLE = Set.of(
        "cleanup.policy", "compression.type", "max.message.bytes", "retention.bytes", "retention.ms");

    public void validate(RequestMetadata request) {
        for (String name : request.configs().keySet()) {
            if (request.topic().startsWith("serverless") && !EDITABLE.contains(name)) {
                throw new InvalidConfigurationException("only these can be set: " + EDITABLE);
            }
            if (request.topic().startsWith("small") && name.equals("max.message.bytes")) {
                throw new PolicyViolationException(name + " cannot be set");
            }
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
