package interop;

import com.alibaba.fastjson.JSONObject;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.*;
import org.apache.rocketmq.spring.core.*;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;

/**
 * An ordinary application on rocketmq-spring-boot-starter. Each listener has a
 * topic and a group called "spring-" and its name. The suite tells it what to send.
 */
@SpringBootApplication(proxyBeanMethods = false)
public class SpringApp {
    private static final long TIMEOUT_MS = 20_000;

    public static void main(String[] args) throws Exception {
        Lines.claimOutput();
        try {
            RocketMQTemplate template = SpringApplication.run(SpringApp.class, args).getBean(RocketMQTemplate.class);
            Lines.serve(request -> handle(template, request));
        } finally {
            Runtime.getRuntime().halt(1); // the clients' threads would outlive a failed start
        }
    }

    private static JSONObject handle(RocketMQTemplate template, JSONObject r) throws Exception {
        if (r.getString("Op").equals("start")) {
            return new JSONObject();
        }
        List<JSONObject> given = r.getJSONArray("Messages").stream().map(JSONObject.class::cast).collect(Collectors.toList());
        List<Message<String>> batch = given.stream().map(SpringApp::message).collect(Collectors.toList());
        Message<String> m = batch.get(0);
        String tag = given.get(0).getString("Tag"), key = given.get(0).getString("Keys"), mode = r.getString("Mode");
        String to = given.get(0).getString("Topic") + (tag.isEmpty() ? "" : ":" + tag);
        Sent sent = new Sent();
        switch (mode) {
            case "send" -> template.send(to, m);
            case "convertAndSend" -> template.convertAndSend(to, m.getPayload());
            case "syncSend" -> Lines.receipt(template.syncSend(to, m));
            case "syncSendBatch" -> Lines.receipt(template.syncSend(to, batch));
            case "syncSendOrderly" -> Lines.receipt(template.syncSendOrderly(to, m, key));
            case "syncSendOrderlyBatch" -> Lines.receipt(template.syncSendOrderly(to, batch, key));
            case "syncSendDelayLevel" -> Lines.receipt(template.syncSend(to, m, TIMEOUT_MS, 1));
            case "syncSendDelayTimeSeconds" -> Lines.receipt(template.syncSendDelayTimeSeconds(to, m, 2));
            case "syncSendDelayTimeMills" -> Lines.receipt(template.syncSendDelayTimeMills(to, m, 2000));
            case "syncSendDeliverTimeMills" -> Lines.receipt(template.syncSendDeliverTimeMills(to, m, System.currentTimeMillis() + 2000));
            case "sendOneWay" -> template.sendOneWay(to, m);
            case "sendOneWayOrderly" -> template.sendOneWayOrderly(to, m, key);
            case "asyncSend" -> template.asyncSend(to, m, sent);
            case "asyncSendBatch" -> template.asyncSend(to, batch, sent);
            case "asyncSendOrderly" -> template.asyncSendOrderly(to, m, key, sent);
            case "commit", "rollback", "unknown" -> Lines.receipt(template.sendMessageInTransaction(to, m, mode));
            case "request" -> {
                Answer answer = new Answer();
                template.sendAndReceive(to, m, answer, TIMEOUT_MS);
                return Lines.with(List.of(Lines.body(answer.result.get())));
            }
            default -> throw new IllegalArgumentException("unknown mode " + mode);
        }
        return mode.startsWith("async") ? Lines.receipt(sent.get()) : Lines.with(List.of(new JSONObject()));
    }

    private static Message<String> message(JSONObject given) {
        Map<String, Object> properties = given.getJSONObject("Properties");
        return MessageBuilder.withPayload(given.getString("Body")).copyHeaders(properties).build();
    }

    static class Sent extends CompletableFuture<SendResult> implements SendCallback {
        public void onSuccess(SendResult result) {
            complete(result);
        }

        public void onException(Throwable thrown) {
            completeExceptionally(thrown);
        }
    }

    static class Answer implements RocketMQLocalRequestCallback<String> {
        final CompletableFuture<String> result = new CompletableFuture<>();

        public void onSuccess(String answer) {
            result.complete(answer);
        }

        public void onException(Throwable thrown) {
            result.completeExceptionally(thrown);
        }
    }

    /** Reports each message under the listener's class name, and fails those that ask for it. */
    abstract static class Reporter implements RocketMQListener<MessageExt> {
        public void onMessage(MessageExt m) {
            boolean fail = m.getReconsumeTimes() < Integer.parseInt(m.getProperties().getOrDefault("fail", "0"));
            Lines.heard(getClass().getSimpleName(), Lines.describe(m).fluentPut("Failed", fail));
            if (fail) {
                throw new IllegalStateException("failing, as the message asks");
            }
        }
    }

    @Component
    @RocketMQMessageListener(topic = "spring-plain", consumerGroup = "spring-plain", consumeThreadNumber = 1, delayLevelWhenNextConsume = 1)
    static class Plain extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-orderly", consumerGroup = "spring-orderly", consumeMode = ConsumeMode.ORDERLY)
    static class Orderly extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-transacted", consumerGroup = "spring-transacted", consumeThreadNumber = 1)
    static class Transacted extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-filtered", consumerGroup = "spring-filtered", consumeThreadNumber = 1,
        selectorType = SelectorType.SQL92, selectorExpression = "amount > 10")
    static class Filtered extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-broadcast", consumerGroup = "spring-broadcast", messageModel = MessageModel.BROADCASTING, instanceName = "1")
    static class Broadcast1 extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-broadcast", consumerGroup = "spring-broadcast", messageModel = MessageModel.BROADCASTING, instanceName = "2")
    static class Broadcast2 extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-tags", consumerGroup = "spring-tags", selectorExpression = "a")
    static class TagA extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-tags", consumerGroup = "spring-tags", selectorExpression = "b")
    static class TagB extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-topic1", consumerGroup = "spring-topics")
    static class Topic1 extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-topic2", consumerGroup = "spring-topics")
    static class Topic2 extends Reporter {}

    @Component
    @RocketMQMessageListener(topic = "spring-replier", consumerGroup = "spring-replier")
    static class Replier implements RocketMQReplyListener<String, String> {
        public String onMessage(String request) {
            Lines.heard("Replier", Lines.body(request));
            return "re: " + request;
        }
    }

    @RocketMQTransactionListener
    static class Transactions implements RocketMQLocalTransactionListener {
        public RocketMQLocalTransactionState executeLocalTransaction(Message m, Object outcome) {
            return RocketMQLocalTransactionState.valueOf(outcome.toString().toUpperCase(java.util.Locale.ROOT));
        }

        public RocketMQLocalTransactionState checkLocalTransaction(Message m) {
            return RocketMQLocalTransactionState.COMMIT;
        }
    }
}
