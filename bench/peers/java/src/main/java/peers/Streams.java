package peers;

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
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The job in Kafka Streams, exactly once, with cached in-memory stores. */
public final class Streams {
  private static final Serde<String> TEXT = Serdes.String();
  private static final String PARTIALS = "partials";
  /** For latency: every record goes straight to the repartition topic, and nothing lingers. */
  private static final boolean PROMPT = Boolean.getBoolean("prompt");

  public static void main(String[] args) {
    StreamsBuilder builder = new StreamsBuilder();
    Serde<Observation> input = Serdes.serdeFrom((topic, seen) -> null, Observation.reader());
    KStream<String, Observation> observations =
        builder.stream(Job.TOPIC, Consumed.with(TEXT, input));
    totals(builder, observations)
        .toStream()
        .mapValues(Tally::estimate)
        .to(Job.OUTPUT, Produced.with(TEXT, TEXT));

    Properties settings = new Properties();
    settings.put("bootstrap.servers", Job.SERVERS);
    settings.put("application.id", Job.GROUP);
    settings.put("state.dir", "state");
    settings.put("processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2);
    settings.put("commit.interval.ms", Job.EMIT_MS);
    settings.put("poll.ms", Math.min(Job.EMIT_MS, 100));
    settings.put("statestore.cache.max.bytes", 256 << 20);
    settings.put("max.task.idle.ms", StreamsConfig.MAX_TASK_IDLE_MS_DISABLED);
    // A full buffer pauses its partition, which holds up the next fetch.
    settings.put("buffered.records.per.partition", 10_000);
    settings.put("producer.batch.size", 256 << 10);
    settings.put("producer.linger.ms", PROMPT ? 0 : 100);
    settings.put("producer.retry.backoff.ms", 5);
    Job.CONSUMER.forEach((name, value) -> settings.put("main.consumer." + name, value));
    new KafkaStreams(builder.build(), settings).start();
  }

  private static KTable<String, Tally> totals(
      StreamsBuilder builder, KStream<String, Observation> observations) {
    var store =
        Materialized.<String, Tally>as(Stores.inMemoryKeyValueStore("totals"))
            .withKeySerde(TEXT)
            .withValueSerde(Tally.SERDE);
    if (Job.KEYED) {
      // Already partitioned by stream. The aggregation drops null values itself.
      return observations
          .groupByKey()
          .aggregate(Tally::new, (stream, seen, tally) -> tally.add(seen), store);
    }
    KStream<String, Tally> parts;
    if (PROMPT) {
      parts = observations.selectKey((key, seen) -> seen.stream())
          .mapValues(seen -> new Tally().add(seen));
    } else {
      builder.addStateStore(
          Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(PARTIALS), TEXT, Tally.SERDE)
              .withCachingEnabled());
      parts = observations.process(Combiner::new, PARTIALS);
    }
    return parts.groupByKey(Grouped.with(TEXT, Tally.SERDE)).reduce(Tally::merge, store);
  }

  /**
   * Sums within a task, so that only partial sums cross the repartition topic. They wait in a
   * store, since a commit may fall between a record and the punctuation that forwards it.
   */
  private static final class Combiner implements Processor<String, Observation, String, Tally> {
    private KeyValueStore<String, Tally> partials;

    @Override
    public void init(ProcessorContext<String, Tally> context) {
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
    public void process(Record<String, Observation> record) {
      for (Observation seen = record.value(); seen != null; seen = seen.next()) {
        Tally partial = partials.get(seen.stream());
        partials.put(seen.stream(), (partial == null ? new Tally() : partial).add(seen));
      }
    }
  }
}
