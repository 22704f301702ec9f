//go:build java

package mqadmin

import "strings"

// library makes the calls of rocketmq-dashboard and rocketmq-exporter, through the admin library that both use.
func (s *shell) library() {
	s.check("call getSystemTopicList 30000", `"TBW102"`, `"broker-a"`, `"RMQ_SYS_TRACE_TOPIC"`, "!orders")
	s.check("call getSystemTopicListFromBroker BROKER 30000", `"RMQ_SYS_TRACE_TOPIC"`, "!orders")
	s.check("call fetchTopicsByCLuster DefaultCluster", `"orders"`)
	s.check("call getAllTopicConfig BROKER 30000", `"ledger":\{[^}]*}?[^}]*"perm":4,"readQueueNums":3,`)
	s.check("call examineTopicConfig BROKER orders", `"topicName":"orders"`, `"writeQueueNums":2`)
	s.check("call getAllSubscriptionGroup BROKER 30000", `"groupName":"billing"`)
	s.check("call queryTopicConsumeByWho orders", `"groupList":\["billing"\]`)
	s.check("call examineConsumeStats billing orders", `"brokerOffset":3,"consumerOffset":3,"lastTimestamp":\d{13}`, "!RETRY")
	s.check("call getConsumeStatus orders billing 127.0.0.1@billing", `"127.0.0.1@billing":\{`, `"queueId":0,"topic":"orders"}:3`)
	s.check("call getConsumerRunningInfo billing 127.0.0.1@billing false", `"consumeOKTPS"`)
	s.check("call getAllProducerInfo BROKER", `"shop":\[\{"clientId":"127.0.0.1@shop","language":"JAVA"`)
	for statistic, sum := range map[string]string{
		"TOPIC_PUT_NUMS orders": "4", "GROUP_GET_NUMS orders@billing": "3", "SNDBCK_PUT_NUMS orders@billing": "0",
		"TOPIC_PUT_SIZE orders": `\d{3,4}`, "GROUP_GET_SIZE orders@billing": `\d{3,4}`,
		"BROKER_PUT_NUMS DefaultCluster": "4", "BROKER_GET_NUMS DefaultCluster": "3",
	} {
		s.check("call viewBrokerStatsData BROKER "+statistic, `"statsHour":\{"avgpt":[\d.]+,"sum":`+sum+",")
	}

	// The exporter parses each of these, and gives up on a broker if one is missing or of another shape.
	const decimal = `\d+\.\d+`
	var patterns []string
	for shape, names := range map[string]string{
		`\d+`: `msgPutTotalTodayNow msgPutTotalTodayMorning msgPutTotalYesterdayMorning
			msgGetTotalTodayNow msgGetTotalTodayMorning msgGetTotalYesterdayMorning
			sendThreadPoolQueueSize sendThreadPoolQueueCapacity sendThreadPoolQueueHeadWaitTimeMills
			pullThreadPoolQueueSize pullThreadPoolQueueCapacity pullThreadPoolQueueHeadWaitTimeMills
			queryThreadPoolQueueSize queryThreadPoolQueueCapacity queryThreadPoolQueueHeadWaitTimeMills
			commitLogMinOffset commitLogMaxOffset putMessageEntireTimeMax getMessageEntireTimeMax putMessageTimesTotal putMessageSizeTotal
			bootTimestamp brokerVersion dispatchMaxBuffer dispatchBehindBytes pageCacheLockTimeMills earliestMessageTimeStamp
			startAcceptSendRequestTimeStamp remainTransientStoreBufferNumbs`,
		decimal:                       "commitLogDiskRatio consumeQueueDiskRatio putMessageAverageSize",
		decimal + `(\x20\d+\.\d+){2}`: "putTps getMissTps getFoundTps getTotalTps getTransferredTps",
		`\d+\x20B`:                    "remainHowManyDataToFlush",
		"null":                        "putMessageDistributeTime",
		"Total : [\\d.]+ GiB, Free : [\\d.]+ GiB\\.": "commitLogDirCapacity",
	} {
		for name := range strings.FieldsSeq(names) {
			patterns = append(patterns, `"`+name+`":"`+shape+`"`)
		}
	}
	s.check("call fetchBrokerRuntimeStats BROKER", patterns...)
}
