package redisset

import "github.com/redis/go-redis/v9"

// Every script takes the sorted set as its key. A member is "instant:id". Its score is that instant while it waits,
// and the end of its lease, which is always later, while a consumer has it.

// armScript takes a channel, then members. It wakes the consumers if the set now begins earlier.
var armScript = redis.NewScript(`
local function first() return redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] end
local before = first()
for i = 2, #ARGV do
  redis.call('ZADD', KEYS[1], string.match(ARGV[i], '^%d+'), ARGV[i])
end
if first() ~= before then redis.call('PUBLISH', ARGV[1], '') end
return 0`)

// claimScript takes now, the end of the lease and a limit. It returns the set's next score, or "" if it is empty,
// followed by the members that it leased.
var claimScript = redis.NewScript(`
local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[3])
for _, member in ipairs(due) do
  redis.call('ZADD', KEYS[1], ARGV[2], member)
end
table.insert(due, 1, redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] or '')
return due`)

// leaseScript takes the new end of a lease, or "" to remove, then members. It leaves alone
// a member that has been armed again since it was claimed.
var leaseScript = redis.NewScript(`
for i = 2, #ARGV do
  local score = redis.call('ZSCORE', KEYS[1], ARGV[i])
  if score and tonumber(score) ~= tonumber(string.match(ARGV[i], '^%d+')) then
    if ARGV[1] == '' then
      redis.call('ZREM', KEYS[1], ARGV[i])
    else
      redis.call('ZADD', KEYS[1], ARGV[1], ARGV[i])
    end
  end
end
return 0`)
