package servers

// The variables through which test/cmd/with-servers hands its servers to the tests.
const (
	MySQLVariable      = "LAPSE_TEST_MYSQL_URL"
	AMQPVariable       = "LAPSE_TEST_AMQP_URL"
	ManagementVariable = "LAPSE_TEST_MANAGEMENT_URL"
	RedisVariable      = "LAPSE_TEST_REDIS_URL"
)
