BEGIN { printf "" > "out/valid.csv" }
{ sub(/\r$/, "") }
NR == 1 && $0 != "day,product,price" {
  print "unexpected columns: " $0 > "/dev/stderr"
  failed = 1
  exit 2
}
NR == 1 { next }
$3 ~ /^[0-9]+(\.[0-9]+)?$/ { print > "out/valid.csv"; next }
{ invalid++ }
END { if (!failed) printf "{\"rows_read\": %d, \"invalid_rows\": %d}\n", NR - 1, invalid }
