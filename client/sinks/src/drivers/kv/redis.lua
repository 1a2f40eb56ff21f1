-- Everything that must be atomic in the Redis sink. ARGV[1] names the operation.
--
-- KEYS[1]  the ledger, a hash: format, fence, live, and for each whole version N, rows:N and layout:N
-- KEYS[2]  the live hash or sorted set
-- KEYS[3]  the pointer of the `keys` layout
--
-- A version that is not live rests at LEDGER@vN. In the `keys` layout that is always a set of the
-- keys we wrote, so that we never delete by pattern.
local ledger, front, pointer = KEYS[1], KEYS[2], KEYS[3]
local operation, format, version = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local counters = { hash = 'HLEN', zset = 'ZCARD', keys = 'SCARD' }

local function field(name) return redis.call('HGET', ledger, name) end
local function exists(key) return redis.call('EXISTS', key) == 1 end
local function shelf(number) return ledger .. '@v' .. number end

local found_format = tonumber(field('format') or format)
if found_format > format then return { 'newer', tostring(found_format) } end

local live, fence = field('live'), field('fence') or '0'
local live_layout = live and field('layout:' .. live)
local in_front = live and live_layout ~= 'keys'

-- Eviction or a restart may have taken a version's rows.
local function whole(number)
  local layout = field('layout:' .. number)
  if not layout then return false end
  local key = (number == live and in_front) and front or shelf(number)
  return redis.call(counters[layout], key) == tonumber(field('rows:' .. number))
end

local function foreign_key(layout)
  if layout == 'keys' then
    return live_layout ~= 'keys' and exists(pointer) and pointer
  end
  return not in_front and exists(front) and front
end

if operation == 'state' then
  local foreign = foreign_key(ARGV[4])
  if foreign then return { 'foreign', foreign } end
  local reply = { 'ok', fence, live or '0' }
  for _, name in ipairs(redis.call('HKEYS', ledger)) do
    local number = string.match(name, '^rows:(%d+)$')
    if number and whole(number) then table.insert(reply, number) end
  end
  return reply

elseif operation == 'put' then
  local names = {}
  for position = 4, #ARGV, 2 do table.insert(names, ARGV[position]) end
  if redis.call('MSETNX', unpack(ARGV, 4)) == 0 then return { 'ok', '0' } end
  return { 'ok', tostring(redis.call('SADD', shelf(version), unpack(names))) }

elseif operation == 'finish' then
  redis.call('HSET', ledger, 'format', format, 'layout:' .. version, ARGV[4], 'rows:' .. version, ARGV[5])
  return { whole(version) and 'ok' or 'lost' }

elseif operation == 'try' then
  if not whole(version) then return { 'lost' } end
  local foreign = foreign_key(field('layout:' .. version))
  if foreign then return { 'foreign', foreign } end
  -- A server that takes no writes refuses this.
  redis.call('HSET', ledger, 'format', format)
  return { 'ok' }

elseif operation == 'switch' then
  if tonumber(fence) > tonumber(ARGV[4]) then return { 'overtaken' } end
  if not whole(version) then return { 'lost' } end
  local layout = field('layout:' .. version)
  local foreign = foreign_key(layout)
  if foreign then return { 'foreign', foreign } end
  if live_layout == 'keys' then redis.call('DEL', pointer) end
  if in_front and exists(front) then redis.call('RENAME', front, shelf(live)) end
  if layout == 'keys' then
    redis.call('SET', pointer, version)
  elseif exists(shelf(version)) then
    redis.call('RENAME', shelf(version), front)
  end
  redis.call('HSET', ledger, 'live', version, 'fence', ARGV[4])
  return { 'ok' }

elseif operation == 'discard' then
  if version == live then return { 'ok' } end
  redis.call('HDEL', ledger, 'layout:' .. version, 'rows:' .. version)
  if redis.call('TYPE', shelf(version)).ok == 'set' then
    redis.call('UNLINK', unpack(redis.call('SPOP', shelf(version), 2000)))
    return { 'ok', 'more' }
  end
  redis.call('UNLINK', shelf(version))
  return { 'ok' }

elseif operation == 'get' then
  if not live then return { 'empty' } end
  local stored
  if in_front then
    stored = redis.call(live_layout == 'zset' and 'ZSCORE' or 'HGET', front, ARGV[4])
  else
    stored = redis.call('GET', front .. ':' .. live .. ':' .. ARGV[4])
  end
  return { 'ok', stored or nil }
end
