"""The words that error messages are made of. Their regular plurals and tenses need no entry."""

_LISTED = """
a able abort about above absent absolute accept acceptable access account acquired across action active
actual adapter add address admin administrative administrator advance advise affect affected affects after
again against age agent aggregate aggregation ago ahead airbyte airflow alert algorithm alias alive all
allocate allocation allot allotted allow allowlist almost alone already also alter always am ambiguous among
amount an analytic analyze and anonymous another any anymore anything anyway apart api app appear append
application archive are aren't argument arithmetic array arrived arrives as ascii asked assert assertion
asset assign assignment associated assume at attach attempt attention attribute auth authenticate
authentication authorization authorize automatic automatically autovacuum available avoid avro aws axis
azure back backend backfill background backoff backup bad balance base bash bastion batch be because become
been before began begin behalf behavior behind being belong below best better between beyond big bigint
bigquery billed billing binary bind binder binding binlog bit blob block body bom bool boolean bootstrap
both bound bracket branch break broken browser btree bucket buffer bug build built busy but by byte bytea
cache calculate call callable callback caller came can can't cancel cancellation cancelled candidate cannot
canonical capacity capture cardinality carries cascade case cast catalog catch caught cause cdc celery
certificate chain challenge change channel char character check checkout checkpoint checksum child choose
chosen chunk class clause cleanup client clock clone close cloud cluster coalesce code codec coerce coercion
collapsed collation colon column combination combine comes comma command commit committed common
communication compare comparison compatible compilation compile compiled complete component composite
compressed compression concurrency concurrent condition conditional conditions config configuration
configured confirm conflict conn connect connection connector consent consider consistency consistent
constant constraint constructor contact contain container content contention context continue contract
control convention conversion convert copy core correct correlated corrupt cost could couldn't count cover
cpu crash create creation credential credit critical cron csv current cursor custom cycle dag dagster daily
dashboard data database databricks dataframe dataset datatype date datetime day db dbt ddl deactivate dead
deadline deadlock decimal decision declaration declared decode dedupe deduplicate deep default define
definition degraded delay delete deletion delimiter denied depend dependency dependent deploy deployment
deprecate deprecated depth derived description descriptors deserialize destination detail detect detected
determine deterministic device dict did didn't differ difference different digest digit dimensions dir
direct directory dirty disable disallowed discarded disk display distance distinct divide division dlt dml
dns do docker documentation does doesn't domain don't done double down downgrade download downstream
downtime drift driver drop dropped dropping dtype duckdb due duplicate duration during dynamic each earlier
edge edit effect eg either element eliminate elimination else embedded empty enable encoding encounter
encountered encryption end endpoint enforce engine enough ensure entry enum env environment eof ephemeral
equal errno error escape establish estimate eu evaluate even event every evict eviction evidence exactly
examine example exceed exceeded excel except exception exchange exclude exclusion exclusive execute
execution executor exhaust exist exit expect expected expects expiration expire expired explain explicit
export exposure expression extend extension external extra extract fail failover failure false far fatal
feature fetch few fewer field file filter final find finish firewall first fit five fivetran fix flag float
float32 float4 float64 float8 flow flush folder follow for forbidden force foreign fork form format
formatted forward found four fractional frame free freeze freshness from frozen ftp full fully function
future gateway gcs general generate generation generator generic get git give given global go google got
grant greater group grpc gtid gzip had hand handle handler handshake happen hardcoded has hash hashable
hasn't have having header health heap heartbeat held help here hexadecimal hidden hide high higher highest
hint historical history hold holiday hook host hostname hour hourly how however http hubspot hugeint i iam
id identifier identify identity idle ids if ignore image implement implementation implicit import impossible
in inaccessible inactive inactivity incident include incompatible incomplete inconsistent incorrect
incorrectly increase incremental indent indentation index indicate infer info information ingest inheritance
inherited init initial initialize initiate inner input insert inside inspect install installation instance
instead insufficient int int128 int16 int2 int32 int4 int64 int8 integer integrity intended internal
interrupt interrupted intersect interval into invalid investigate invisible invocation invoice io ip ips is
isn't isolation issue it it's item iterable iterate iteration iterator its itself jdbc jinja jinja2 job join
json jsonb jsonpath just jwt kafka keep kept key keyword kill killed kind know known kubernetes label lack
lag language large larger last late later lateral latest leading leak least leave left length less let
letters level library license like limit line link list listen literal little live load loader local locale
location lock log logged logging logical login logs long longer look lookup loop lose loss lost low lower
lsn machine macro made maintenance make malformed manager manifest manual manually many map mapped mapping
mariadb master match materialization materialized max maximum may mcp mean meant member memory merge message
metadata method metrics mfa microbatch might migrate milliseconds min minimum mismatch miss mix mode model
modification modify module moment mongodb monitor monthly months more most mount move ms much multiple
multiprocess multirange must mysql name namespace native navigate near nearest necessary need negative
neither nested netsuite network never new newer newline next nightly no node non nondeterministic none
nonetype nor normal not note nothing now null nullable number numeric numerical oauth object obtain obtained
occasionally occur occurred occurs odbc of off offline offset often ok old older oldest on once one online
only oom oomkilled op open operand operate operation operational operator oplog option optional or oracle
order ordinary origin original orphan os other otherwise our ours out outage outdated output outside over
overdue overflow overlap overload overloaded override overwrite overwritten own owner package packet page
pandas panic parallel parameter parent parenthesis parquet parse parser part partial partition partitioning
pass password past path pattern pause payload payment peak peer pending per perform performance perhaps
period periodically permanent permission permit persist pgoutput pickle pinned pip pipe pipeline pivot place
placeholders plain plan planned planner platform please plugin pod point pointer policy poll polygon pool
populate port portal position positional positive possible possibly postgres postgresql postmaster power
precise precision predicate preempt prefix prepare prepared present pressure prevent previous primary print
prior priority private privilege probably problem procedure proceed process product profile program
programming progress project projection promotion propagate properly property protocol provide provider
proxy psycopg psycopg2 public publication publickey publisher purge purged put pydantic pyproject python
qualified qualify query queue quota quote quoted raise ran random range rate re reach reachable read
readable reads ready real reason reauthorize rebuild receive receiver recent recognize recognized reconcile
reconfigure reconnect record recover recovery recreate recursion recursive redirect redo redshift reduced
redundant ref reference refresh refuse refused refuses regain register regular reindex reject rejects
related relation relationship relative release reload remain remote remove rename render repair repeat
repeated replace replay replica replicate replicated replication reply report repository represent
representation request require requirement reschedule reserved reset resolution resolve resource response
rest restart restore result resume resync retention retrieve retry retryable return review revocation revoke
rewind rewritten right risk role roll rollback root rotate round routine row rule run running runtime s3
safe safelist salesforce same saml sample satisfy save saved saw scalar scale scan schedule scheduler schema
scheme scope scratch script search second secondary secret section security see seed seen segment select
selection selector self send sensor sent separate separator sequence serializable serialization serialize
series server service session set setting setup several severity sftp shape shard share shared sheet shell
shopify short should show shown shut shutdown sibling side sign signal signature similar simple
simultaneously since single size skip skipped skipping slice slot slow slower slowly small smallint smtp
snapshot snowflake so socket some someone something soon sorry sort source space span spark spec special
specific specification specified specify specifying spent spill split sql sqlalchemy sqlite ssh ssl sso
stack stage stale standard standby start startup state statement static statistics status stay stderr step
still stop stopped storage store str stream strict string stripe struct structure stuck subject subprocess
subquery subscript subscriptable subscription subtransaction subtype succeed success successful such
sufficient sunset superuser supplied support sure suspend sweep switch symbol symbolic sync syntax system
table tablespace tag take taken target task tcp team telemetry tell template temporarily temporary terminal
terminated terminating test text than that the their them then there therefore these they third this those
thread three threshold throttle through thrown time timed timeline timeout timestamp timestamptz timezone
tinyint title tls to toast today together token tomorrow too took tool top total trace traceback trailing
transaction transfer transform transient transition translate treated trial tried tries trigger troubleshoot
true truncate truncation try tunnel tuple turn twice two type typo unable unauthenticated unauthorized
unavailable unblock uncaught unchanged unclosed undeclared undefined under undergo undergoing underlying
underscores unexpected unexpectedly unfinished unhandled unhashable unhealthy unicode union unique
uniqueness unit unknown unless unlock unlogged unmatched unnest unpack unpaid unparseable unreachable
unreadable unrecognized unresolvable unresolved unresponsive unsafe unsaved unset unsorted unstable
unsuccessful unsupported unterminated until untrusted unused unverified up updatable update upgrade upload
upon upstream uri url us usage use used user username using usual utf-8 utf8 uuid vacuum valid validation
value var varchar variable variant vars varying verification verify version via view violate violated
violates violation virtual volume vpn wait wal wal2json want warehouse warn warning was wasn't way we we'll
we've webhook week weekend weekly well were what when where whether which while whitelist whitespace whole
whose why width will window with within without won't word work worker would wrap wrapper write writer
written wrong wrote xml yaml year yesterday yet you you've your yourself zendesk zero zip zombie zone
"""
ERROR_WORDS = frozenset(_LISTED.split())
