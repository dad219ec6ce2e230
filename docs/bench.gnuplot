# Draws the text report of `tenon bench --against`: gnuplot -c bench.gnuplot REPORT > OUT.svg
set terminal svg size 900,640 font "sans,13" background "white" noenhanced
stats ARG1 index 0 using 1 nooutput
set xrange [STATS_min / 1.4 : STATS_max * 1.4]

# The first line reads "# Round trip: PLUGIN vN against OTHER vN".
heading = system("head -n 1 <'" . ARG1 . "'")
plugin = heading[strstrt(heading, ": ") + 2 : strstrt(heading, " against ") - 1]
other = heading[strstrt(heading, " against ") + 9 : *]

set multiplot layout 2,2
set logscale x 2
set xtics ("8" 8, "128" 128, "4K" 2**12, "128K" 2**17, "4M" 2**22, "64M" 2**26) nomirror
set ytics nomirror
set border 3
set grid ytics linecolor "#dddddd" linetype 1
set key left top Left reverse
set lmargin 9
set style line 1 linecolor "#1f5fbf" linewidth 2 pointtype 7 pointsize 0.4
set style line 2 linecolor "#d9731a" linewidth 2 pointtype 5 pointsize 0.4 dashtype 2

set logscale y
set title "Round trip, median (µs)"
plot ARG1 index 0 using 1:2 with linespoints linestyle 1 title plugin, \
     ARG1 index 0 using 1:4 with linespoints linestyle 2 title other
set title "Bandwidth, 8 in flight (MB/s)"
plot ARG1 index 1 using 1:3 with linespoints linestyle 1 title plugin, \
     ARG1 index 1 using 1:5 with linespoints linestyle 2 title other

unset logscale y
unset key
set yrange [0:*]
set xlabel "bytes"
set title "Round trip ratio, with quartiles (lower is better)"
plot 1 linecolor "#777777", ARG1 index 0 using 1:6:7:8 with yerrorlines linestyle 1
set title "Bandwidth ratio, with quartiles (higher is better)"
plot 1 linecolor "#777777", ARG1 index 1 using 1:6:7:8 with yerrorlines linestyle 1
