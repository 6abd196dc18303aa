package intake_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// The second table names more of the job's fields than the first, and in another order.
const influxExport = `#group,false,false,false,false
#datatype,string,long,dateTime:RFC3339,double
#default,_result,,,
,result,table,time,v
,,0,1,1.5
,,0,2,2.5

#datatype,string,long,string,double,dateTime:RFC3339
#default,mean,,lab,,
,result,table,k,v,time
,,1,#a,3,3
,,1,,4,4

#datatype,string,long,dateTime:RFC3339
#default,unused,2,
,result,table,time

,result,table,v,time
,last,3,5,5

#group,false,true
,time,k
,6,b
`

var influxEvents = map[int]string{
	5:  `{"result":"_result","table":"0","time":"1","v":"1.5"}`,
	6:  `{"result":"_result","table":"0","time":"2","v":"2.5"}`,
	11: `{"result":"mean","table":"1","k":"#a","v":"3","time":"3"}`,
	12: `{"result":"mean","table":"1","k":"lab","v":"4","time":"4"}`,
	19: `{"result":"last","table":"3","v":"5","time":"5"}`,
	23: `{"time":"6","k":"b"}`,
}

func TestInfluxExport(t *testing.T) {
	job := jobWith(t, "")
	for _, body := range []string{influxExport, strings.ReplaceAll(influxExport, "\n", "\r\n"), strings.ReplaceAll(influxExport, ",", ";")} {
		if got := checkRecords(t, request(job, body)); !maps.Equal(got, influxEvents) {
			t.Errorf("the whole gives %v", got)
		}
		if got := decode(request(job, body)); strings.Contains(got, "warning") || strings.Contains(got, "refused") {
			t.Errorf("the whole gives %s", got)
		}
		for rows := 1; rows <= len(influxEvents); rows++ {
			got, err := cut(job, body, rows)
			if err != nil || !maps.Equal(got, influxEvents) {
				t.Errorf("parts of %d rows give %v, %v", rows, got, err)
			}
		}
	}
}

func TestRowsThatStartWithAHash(t *testing.T) {
	job := jobWith(t, "")
	for _, cell := range []string{"#1", "#group", "#default"} {
		expect(t, request(job, "k,time\n"+cell+",1\n"), fmt.Sprintf(`2 {"k":%q,"time":"1"}`, cell))
		expect(t, request(job, ",time\n"+cell+",1\n"), fmt.Sprintf(`2 {"_1":%q,"time":"1"}`, cell))
	}
	expect(t, request(job, "#group,time\na,1\n"), `2 {"#group":"a","time":"1"}`)
	expect(t, request(job, "#group,false\n,time\n#note,1\n#group,false\n,2\n"), `3 {"_1":"#note","time":"1"}`, `5 {"time":"2"}`)
}
