import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/** Has push consumers of many groups wait for one large message. Arguments: name server, topic, groups, connections, bytes. */
public class Fan {
    public static void main(String[] args) {
        try {
            run(args[0], args[1], Integer.parseInt(args[2]), Integer.parseInt(args[3]), Integer.parseInt(args[4]));
            Runtime.getRuntime().halt(0);
        } catch (Throwable t) {
            t.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    static void run(String nameServer, String topic, int groups, int connections, int size) throws Exception {
        byte[] large = new byte[size];
        new Random(1).nextBytes(large); // so that compression gains nothing
        DefaultMQProducer producer = new DefaultMQProducer("producer");
        producer.setNamesrvAddr(nameServer);
        producer.start();
        warmUp(producer, topic);
        CountDownLatch waiting = new CountDownLatch(groups), served = new CountDownLatch(groups);
        for (int i = 0; i < groups; i++) {
            DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("g" + i);
            consumer.setNamesrvAddr(nameServer);
            consumer.setInstanceName("instance" + i % connections); // consumers of one instance share its connection
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
            consumer.subscribe(topic, "*");
            AtomicBoolean hadSmall = new AtomicBoolean(), hadLarge = new AtomicBoolean();
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                boolean isLarge = Arrays.equals(messages.get(0).getBody(), large);
                if (!(isLarge ? hadLarge : hadSmall).getAndSet(true)) {
                    (isLarge ? served : waiting).countDown();
                }
                return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
            consumer.start();
        }
        await(waiting, "the first message");
        producer.send(new Message(topic, large), 60_000);
        await(served, "the large message");
    }

    /** A JVM's first requests can time out while it loads its classes. */
    static void warmUp(DefaultMQProducer producer, String topic) throws Exception {
        for (int tries = 1; ; tries++) {
            try {
                producer.fetchPublishMessageQueues(topic);
                return;
            } catch (Exception e) {
                if (tries == 20) {
                    throw e;
                }
            }
        }
    }

    static void await(CountDownLatch groups, String what) throws InterruptedException {
        if (!groups.await(4, TimeUnit.MINUTES)) {
            throw new IllegalStateException(groups.getCount() + " groups have not had " + what);
        }
    }
}
