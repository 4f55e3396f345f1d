{ print >> "out/prices.csv" }
$1 > latest { latest = $1 }
END { printf "{\"rows_written\": %d, \"watermark\": \"%s\"}\n", NR, latest }
