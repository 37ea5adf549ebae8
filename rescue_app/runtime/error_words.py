"""The words that error messages are made of. Their regular plurals and tenses need no entry."""

_LISTED = """
a able abort about above absent absolute accept access account acquired across action active actual add
address admin administrator advance advise affect affected affects after again against age agent aggregate
aggregation ahead airbyte airflow alert algorithm alias alive all allocate allocation allow allowlist
almost alone already also alter always am ambiguous among amount an analyze and anonymous another any
anymore anything anyway apart api app appear append application archive are aren't argument arithmetic
array arrived arrives as ascii asked assert assertion asset assign assignment associated at attach attempt
attention attribute auth authenticate authentication authorization authorize automatic automatically
autovacuum available avoid avro back backend backfill background backup bad base bash be because become
been before began begin behalf behavior behind being belong below best better between beyond big bigint
bigquery billed billing binary bind binder binding binlog bit blob block body bool boolean bootstrap both
bound bracket branch break broken browser btree bucket buffer bug build built busy but by byte bytea cache
calculate call callable callback caller came can can't cancel cancellation cancelled candidate cannot
canonical capacity capture cardinality carries case cast catalog catch caught cause cdc certificate chain
challenge change channel char character check checkpoint checksum child choose chosen chunk class clause
cleanup client clock close cloud cluster code coerce collapsed collation colon column combination combine
comes comma command commit committed common communication compare comparison compatible compilation
compiled complete component composite compressed compression concurrent condition conditional conditions
config configuration configured conflict connect connection connector consider consistency consistent
constant constraint constructor contact contain container content context continue contract control
convention conversion convert copy core correct corrupt cost could couldn't count cover cpu crash create
creation credential credit critical cron csv current cursor custom cycle dag dagster dashboard data
database databricks dataset datatype date datetime day db dbt deactivate dead deadline deadlock decimal
decision declaration declared decode deep default define definition delay delete deletion delimiter denied
depend dependency deploy deployment deprecated depth derived description descriptors deserialize
destination detail detect detected determine device dict did didn't differ difference different digest
digit dimensions dir direct directory dirty disable disallowed discarded disk display distance divide
division dlt dns do documentation does doesn't domain don't done double down download downstream driver
drop dropped dropping dtype duckdb due duplicate duration during dynamic each earlier edge edit effect eg
either element else embedded empty enable encoding encountered encryption end endpoint enforce engine
enough ensure entry enum env environment eof equal errno error establish estimate evaluate even event
every evidence exactly examine example exceed except exception exchange exclude exclusion execute
execution exhaust exist exit expected expects expire expired explain explicit export exposure expression
extend extension external extra extract fail failure false far fatal feature fetch few fewer field file
filter final find finish firewall first fit five fivetran fix flag float float32 float4 float64 float8
flow flush folder follow for forbidden force foreign fork form format formatted forward found four frame
free freeze freshness from frozen full fully function future gateway general generate generation generator
generic get give given global go got grant greater group had hand handle handler handshake happen has hash
hasn't have header health heap heartbeat held help here hexadecimal hidden hide high higher highest hint
historical history hold holiday hook host hostname hour how however http hugeint i iam id identifier
identify identity idle ids if ignore image implement implementation implicit import impossible in
inaccessible incident include incompatible incomplete inconsistent incorrect increase incremental indent
indentation index indicate infer info information ingest inheritance inherited init initial initialize
initiate inner input insert inside install installation instance instead insufficient int int128 int16
int2 int32 int4 int64 int8 integer integrity intended internal interrupt interrupted interval into invalid
investigate invisible invocation io ip ips is isn't isolation issue it it's item iterable iteration
iterator its itself jdbc jinja job join json jsonb jsonpath just keep kept key keyword kill killed kind
know known label lack lag language large larger last late later latest leak least leave left length less
let letters level library like limit line link list listen literal little live load loader local locale
location lock log logged logging logical login logs long longer look lookup loop lose loss lost low lower
machine macro made maintenance make malformed manager manifest manual many map mapped mapping mariadb
master match materialization materialized max maximum may mcp mean meant member memory merge message
metadata method metrics might milliseconds min minimum mismatch miss mix mode model modify module moment
months more most mount move ms much multiple multirange must mysql name namespace native navigate near
nearest necessary need negative neither nested network never new newer next no node non none nonetype nor
normal not note nothing now null nullable number numeric numerical oauth object obtain obtained occur
occurred occurs odbc of off offline offset often ok old older oldest on once one online only oom open
operand operation operational operator option optional or order ordinary origin original orphan os other
otherwise our ours out outage outdated output outside over overflow overlap overloaded override overwrite
overwritten own owner package packet page pandas panic parallel parameter parent parenthesis parquet parse
parser part partial partition pass password past path pattern pause payload peer pending per perform
performance period permanent permission permit persist pinned pip pipe pipeline place placeholders plain
plan planned planner platform please plugin pod point pointer policy poll polygon pool populate port
portal position positional positive possible possibly postgres postgresql postmaster power precision
prefix prepare prepared present prevent previous primary print prior priority private privilege probably
problem procedure proceed process product profile program programming progress promotion properly property
protocol provide provider proxy psycopg psycopg2 public publication publisher purge put pydantic pyproject
python qualified query queue quota quote raise ran random range rate re reach reachable read readable
reads ready real reason reauthorize rebuild receive receiver recent recognize recognized reconfigure
reconnect record recover recovery recreate recursion recursive redirect redshift reduced redundant ref
reference refresh refuse refused refuses register regular reindex reject rejects related relation relative
release reload remain remote remove rename repair repeat repeated replace replay replica replicated
replication reply report repository represent representation request require requirement reschedule
reserved reset resolution resolve resource response rest restart restore result resume resync retention
retrieve retry return review revocation revoke rewind rewritten right risk role roll rollback root rotate
round routine row rule run running runtime safe safelist same sample satisfy save saved saw scalar scale
scan schedule scheduler schema scheme scope script search second secondary secret section security see
seed seen segment select selection selector self send sensor sent separate separator sequence
serialization serialize server service session set setting setup several severity shape shared sheet shell
short should show shown shut shutdown sibling side sign signal signature similar simple simultaneously
since single size skip skipped skipping slice slot slow slower slowly small smallint snapshot snowflake so
socket some someone something soon sort source space span spark spec special specific specification
specified specify spent split sql sqlalchemy sqlite ssh ssl sso stack stage stale standard standby start
startup state statement static statistics status stay stderr step still stop stopped storage store str
stream strict string struct structure stuck subject subquery subscript subscriptable subscription
subtransaction subtype succeed success successful such sufficient superuser supplied support sure suspend
sweep switch symbol symbolic sync syntax system table tablespace tag take taken target task tcp telemetry
tell template temporarily temporary terminal terminated terminating test text than that the their them
then there therefore these they third this those thread three threshold throttle through thrown time timed
timeline timeout timestamp timestamptz timezone tinyint title tls to together token too took tool top
total trace traceback transaction transfer transform transient transition translate treated trial tried
tries trigger troubleshoot true truncate try tuple turn twice two type typo unable unauthorized
unavailable uncaught unchanged unclosed undeclared undefined under underlying underscores unexpected
unexpectedly unhandled unicode unique unit unknown unless unlogged unpack unreachable unrecognized
unresolved unsafe unsuccessful unsupported unterminated until untrusted unused unverified up updatable
update upgrade upload upon upstream uri url us usage use used user using usual utf-8 utf8 uuid vacuum
valid validation value var varchar variable variant varying verification verify version via view violate
violated violates violation virtual volume vpn wait wal want warehouse warn warning was wasn't way we
we'll we've webhook week weekend well were what when where whether which while whitelist whole whose why
width will window with within without won't word work worker would wrap wrapper write writer written wrong
wrote xml yaml year yet you you've your yourself zero zombie zone
"""
ERROR_WORDS = frozenset(_LISTED.split())
