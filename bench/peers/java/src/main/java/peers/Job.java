package peers;

import java.util.Map;

/** The job, as given with -D on the command line. */
final class Job {
  static final String SERVERS = System.getProperty("servers");
  static final String TOPIC = System.getProperty("topic");
  static final String GROUP = System.getProperty("group");
  static final String OUTPUT = GROUP + ".estimates";
  static final String FORMAT = System.getProperty("format");
  static final String LAYOUT = System.getProperty("layout");
  static final String REGISTRY = System.getProperty("registry");
  static final boolean KEYED = Boolean.getBoolean("keyed");
  static final boolean TIMED = Boolean.getBoolean("timed");
  static final int EMIT_MS = Integer.getInteger("emit_ms");

  static final Map<String, Object> CONSUMER =
      Map.of(
          "auto.offset.reset", "earliest",
          "isolation.level", "read_committed",
          "check.crcs", true,
          "max.partition.fetch.bytes", 4 << 20,
          "receive.buffer.bytes", -1,
          "max.poll.records", 2000);

  private Job() {}
}
