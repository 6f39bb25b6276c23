package peers;

import com.ethlo.time.ITU;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The newest version of each id, counted by region, in Kafka Streams and exactly once.
 *
 * <p>A KTable's groupBy would send every change through a second repartition topic. Here the table
 * is a store, and only partial sums cross. Records that are keyed by their id are not shuffled.
 */
public final class IdTable {
  private static final Serde<String> TEXT = Serdes.String();
  private static final String VERSIONS = "versions";
  private static final String PARTIALS = "partials";
  private static final boolean ON_DISK = Boolean.getBoolean("rocksdb");

  private record Version(String id, String region, int revision, int outcome, long timeMs) {
    static final JsonFactory JSON = new JsonFactory();
    static final Serde<Version> STORED =
        Serdes.serdeFrom((topic, version) -> version.toBytes(), (topic, bytes) -> of(bytes));

    static Version parse(String topic, byte[] value) {
      String id = null;
      String region = null;
      int revision = 0;
      int outcome = 0;
      long timeMs = 0;
      try (JsonParser parser = JSON.createParser(value)) {
        parser.nextToken();
        for (String field; (field = parser.nextFieldName()) != null; ) {
          parser.nextToken();
          switch (field) {
            case "id" -> id = parser.getText();
            case "region" -> region = parser.getText();
            case "rev" -> revision = parser.getIntValue();
            case "outcome" -> outcome = parser.getIntValue();
            case "ts" -> timeMs = ITU.parseLenient(parser.getText()).toInstant().toEpochMilli();
            default -> parser.skipChildren();
          }
        }
      } catch (IOException unreadable) {
        throw new UncheckedIOException(unreadable);
      }
      return new Version(id, region, revision, outcome, timeMs);
    }

    byte[] toBytes() {
      byte[] name = region.getBytes(StandardCharsets.UTF_8);
      ByteBuffer buffer = ByteBuffer.allocate(13 + name.length);
      return buffer.putInt(revision).put((byte) outcome).putLong(timeMs).put(name).array();
    }

    static Version of(byte[] bytes) {
      if (bytes == null) {
        return null;
      }
      ByteBuffer buffer = ByteBuffer.wrap(bytes);
      String region = new String(bytes, 13, bytes.length - 13, StandardCharsets.UTF_8);
      return new Version(null, region, buffer.getInt(), buffer.get(), buffer.getLong());
    }
  }

  public static void main(String[] args) {
    StreamsBuilder builder = new StreamsBuilder();
    Serde<Version> input = Serdes.serdeFrom((topic, version) -> null, Version::parse);
    KStream<String, Version> versions = builder.stream(Job.TOPIC, Consumed.with(TEXT, input));
    if (!Job.KEYED) {
      versions =
          versions
              .selectKey((key, version) -> version.id())
              .repartition(Repartitioned.with(TEXT, Version.STORED));
    }
    var table =
        ON_DISK ? Stores.persistentKeyValueStore(VERSIONS) : Stores.inMemoryKeyValueStore(VERSIONS);
    builder.addStateStore(Stores.keyValueStoreBuilder(table, TEXT, Version.STORED));
    builder.addStateStore(
        Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(PARTIALS), TEXT, Tally.SERDE)
            .withCachingEnabled());
    var totals =
        Materialized.<String, Tally>as(Stores.inMemoryKeyValueStore("totals"))
            .withKeySerde(TEXT)
            .withValueSerde(Tally.SERDE);
    versions
        .process(Newest::new, VERSIONS, PARTIALS)
        .groupByKey(Grouped.with(TEXT, Tally.SERDE))
        .reduce(Tally::merge, totals)
        .toStream()
        .mapValues(Tally::estimate)
        .to(Job.OUTPUT, Produced.with(TEXT, TEXT));

    Properties settings = new Properties();
    settings.put("bootstrap.servers", Job.SERVERS);
    settings.put("application.id", Job.GROUP);
    settings.put("state.dir", "state");
    settings.put("processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2);
    settings.put("commit.interval.ms", Job.EMIT_MS);
    settings.put("statestore.cache.max.bytes", 256 << 20);
    settings.put("max.task.idle.ms", StreamsConfig.MAX_TASK_IDLE_MS_DISABLED);
    settings.put("buffered.records.per.partition", 10_000);
    settings.put("producer.batch.size", 256 << 10);
    settings.put("producer.linger.ms", 100);
    settings.put("producer.retry.backoff.ms", 5);
    Job.CONSUMER.forEach((name, value) -> settings.put("main.consumer." + name, value));
    new KafkaStreams(builder.build(), settings).start();
  }

  private static final class Newest implements Processor<String, Version, String, Tally> {
    private KeyValueStore<String, Version> versions;
    private KeyValueStore<String, Tally> partials;

    @Override
    public void init(ProcessorContext<String, Tally> context) {
      versions = context.getStateStore(VERSIONS);
      partials = context.getStateStore(PARTIALS);
      context.schedule(
          Duration.ofMillis(100),
          PunctuationType.WALL_CLOCK_TIME,
          nowMs -> {
            try (var waiting = partials.all()) {
              waiting.forEachRemaining(
                  partial -> {
                    context.forward(new Record<>(partial.key, partial.value, nowMs));
                    partials.delete(partial.key);
                  });
            }
          });
    }

    @Override
    public void process(Record<String, Version> record) {
      Version version = record.value();
      Version earlier = versions.get(record.key());
      if (earlier != null && earlier.revision() >= version.revision()) {
        return;
      }
      versions.put(record.key(), version);
      if (earlier != null) {
        add(earlier, -1);
      }
      add(version, 1);
    }

    private void add(Version version, int sign) {
      Tally partial = partials.get(version.region());
      partial = partial == null ? new Tally() : partial;
      partial.n1 += sign * version.outcome();
      partial.n0 += sign * (1 - version.outcome());
      partial.timeMs = Math.max(partial.timeMs, version.timeMs());
      partials.put(version.region(), partial);
    }
  }
}
