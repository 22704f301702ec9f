import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/**
 * The benchmark's work, done through the stock client as an application would do it.
 *
 * <p>Each line of input is one run: kind, topic, body size, producers, sends in flight for each,
 * rate, milliseconds. The program prepares, prints "begin", waits for another line, works, prints
 * "end" with its figures, tidies up, and prints "idle". Any failure ends it.
 */
public class JavaLoad {
    private static final long PATIENCE_SECONDS = 60;
    private static final int SYSTEM_BUSY = 2;

    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<DefaultMQProducer> producers = new ArrayList<>();
    private final byte[] noise = new byte[4 << 20];
    private final String nameServer;
    private int groups;

    private JavaLoad(String nameServer) {
        this.nameServer = nameServer;
        new Random(1).nextBytes(noise);
    }

    public static void main(String[] args) {
        try {
            new JavaLoad(args[0]).serve();
            System.exit(0);
        } catch (Exception e) {
            fail(e);
        }
    }

    private static void fail(Throwable cause) {
        cause.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private void serve() throws Exception {
        for (String line; (line = input.readLine()) != null; ) {
            String[] word = line.split(" ");
            String topic = word[1];
            int size = Integer.parseInt(word[2]);
            long nanos = TimeUnit.MILLISECONDS.toNanos(Long.parseLong(word[6]));
            switch (word[0]) {
                case "send" -> send(topic, size, Integer.parseInt(word[3]), Integer.parseInt(word[4]), nanos);
                case "drain" -> drain(topic, size);
                case "deliver" -> deliver(topic, size, Integer.parseInt(word[5]), nanos);
                default -> throw new IllegalArgumentException(line);
            }
            System.out.println("load: idle");
        }
    }

    private long begin() throws Exception {
        System.out.println("load: begin");
        input.readLine();
        return System.nanoTime();
    }

    private static void end(long messages, long refused, long nanos, long p99) {
        System.out.println("load: end " + messages + " " + refused + " " + nanos + " " + p99);
    }

    /** Each producer is a client of its own, and so has its own connection. */
    private DefaultMQProducer producer(int index) throws Exception {
        while (producers.size() <= index) {
            DefaultMQProducer producer = new DefaultMQProducer("bench-producer");
            producer.setNamesrvAddr(nameServer);
            producer.setInstanceName("producer-" + producers.size());
            producer.setSendMsgTimeout(30_000);
            producer.start();
            producers.add(producer);
        }
        return producers.get(index);
    }

    private Message message(String topic, int size) {
        int at = ThreadLocalRandom.current().nextInt(noise.length - size);
        return new Message(topic, "bench", Arrays.copyOfRange(noise, at, at + size));
    }

    private void send(String topic, int size, int connections, int inFlight, long nanos) throws Exception {
        AtomicLong stored = new AtomicLong();
        AtomicLong refused = new AtomicLong();
        List<Callable<Void>> senders = new ArrayList<>();
        for (int i = 0; i < connections; i++) {
            DefaultMQProducer producer = producer(i);
            producer.send(message(topic, size)); // fetches the route
            senders.add(() -> {
                Window window = new Window(inFlight, stored, refused);
                for (long start = System.nanoTime(); System.nanoTime() - start < nanos; ) {
                    if (inFlight == 1) {
                        producer.send(message(topic, size));
                        stored.incrementAndGet();
                    } else {
                        window.free.acquire();
                        producer.send(message(topic, size), window);
                    }
                }
                window.free.acquire(inFlight);
                return null;
            });
        }
        long start = begin();
        for (Future<Void> sender : threads.invokeAll(senders)) {
            sender.get();
        }
        end(stored.get(), refused.get(), System.nanoTime() - start, 0);
    }

    /** Counts the answers to asynchronous sends, and bounds how many are in flight. */
    private record Window(Semaphore free, AtomicLong stored, AtomicLong refused) implements SendCallback {
        Window(int size, AtomicLong stored, AtomicLong refused) {
            this(new Semaphore(size), stored, refused);
        }

        @Override
        public void onSuccess(SendResult result) {
            stored.incrementAndGet();
            free.release();
        }

        @Override
        public void onException(Throwable e) {
            if (!(e instanceof MQBrokerException refusal && refusal.getResponseCode() == SYSTEM_BUSY)) {
                fail(e);
            }
            refused.incrementAndGet();
            free.release();
        }
    }

    private DefaultMQPushConsumer consumer(String topic, int size, Consumer<MessageExt> handle) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(topic + "-java-" + groups++);
        consumer.setNamesrvAddr(nameServer);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setConsumeMessageBatchMaxSize(32);
        consumer.subscribe(topic, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            for (MessageExt m : messages) {
                if (m.getBody().length != size) {
                    fail(new IllegalStateException("a body of " + m.getBody().length + " bytes in " + m));
                }
                handle.accept(m);
            }
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        return consumer;
    }

    @SuppressWarnings("deprecation") // maxOffset has no successor outside the admin tools
    private int backlog(String topic) throws Exception {
        long total = 0;
        for (MessageQueue queue : producer(0).fetchPublishMessageQueues(topic)) {
            total += producer(0).maxOffset(queue);
        }
        return Math.toIntExact(total);
    }

    private static void await(CountDownLatch left) throws Exception {
        if (!left.await(PATIENCE_SECONDS, TimeUnit.SECONDS)) {
            throw new IllegalStateException(left.getCount() + " messages have not arrived");
        }
    }

    /** Reads the whole topic once, timed from the first message to the last. */
    private void drain(String topic, int size) throws Exception {
        int total = backlog(topic);
        CountDownLatch left = new CountDownLatch(total);
        AtomicLong first = new AtomicLong();
        DefaultMQPushConsumer consumer = consumer(topic, size, m -> {
            if (first.get() == 0) {
                first.compareAndSet(0, System.nanoTime());
            }
            left.countDown();
        });
        begin();
        consumer.start();
        await(left);
        end(total, 0, System.nanoTime() - first.get(), 0);
        consumer.shutdown();
    }

    /** Times messages from the call that sends them to the listener that gets them. */
    private void deliver(String topic, int size, int perSecond, long nanos) throws Exception {
        // A message in every queue shows when the consumer has caught up and is waiting on each.
        DefaultMQProducer producer = producer(0);
        int earlier = backlog(topic);
        List<MessageQueue> queues = producer.fetchPublishMessageQueues(topic);
        for (MessageQueue queue : queues) {
            producer.send(message(topic, size), queue);
        }
        CountDownLatch catchingUp = new CountDownLatch(earlier + queues.size());
        long[] delays = new long[(int) Math.max(1, nanos * perSecond / 1_000_000_000L)];
        CountDownLatch left = new CountDownLatch(delays.length);
        DefaultMQPushConsumer consumer = consumer(topic, size, m -> {
            if (catchingUp.getCount() > 0) {
                catchingUp.countDown();
            } else {
                ByteBuffer stamp = ByteBuffer.wrap(m.getBody());
                delays[stamp.getInt()] = System.nanoTime() - stamp.getLong();
                left.countDown();
            }
        });
        consumer.start();
        await(catchingUp);

        Window window = new Window(0, new AtomicLong(), new AtomicLong());
        long start = begin();
        for (int i = 0; i < delays.length; i++) {
            LockSupport.parkNanos(start + i * 1_000_000_000L / perSecond - System.nanoTime());
            Message m = message(topic, size);
            ByteBuffer.wrap(m.getBody()).putInt(i).putLong(System.nanoTime());
            producer.send(m, window);
        }
        window.free.acquire(delays.length);
        int refused = (int) window.refused.get();
        for (int i = 0; i < refused; i++) {
            left.countDown();
        }
        await(left);
        long elapsed = System.nanoTime() - start;
        Arrays.sort(delays); // the refused come first, with no delay
        int arrived = delays.length - refused;
        end(arrived, refused, elapsed, delays[refused + (int) Math.ceil(arrived * 0.99) - 1]);
        consumer.shutdown();
    }
}
