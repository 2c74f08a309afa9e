package ofi

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"unsafe"
)

// TestLayoutsMatchTheHeaders has the C compiler check each offset, size and value. CPATH can name another release's headers.
func TestLayoutsMatchTheHeaders(t *testing.T) {
	var c strings.Builder
	for _, header := range strings.Fields("fabric fi_cm fi_domain fi_endpoint fi_eq fi_errno fi_rma") {
		fmt.Fprintf(&c, "#include <rdma/%s.h>\n", header)
	}
	compile := func() ([]byte, error) {
		cc := exec.Command("cc", "-fsyntax-only", "-x", "c", "-")
		cc.Stdin = strings.NewReader(c.String())
		return cc.CombinedOutput()
	}
	if out, err := compile(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("needs a C compiler, and the headers of Debian's libfabric-dev: %v\n%.200s", err, out)
	}
	assert := func(format string, args ...any) {
		fmt.Fprintf(&c, "_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
	}

	// A structure that we allocate must have room for all of C's.
	ours := map[string]any{
		"fi_av_attr": avAttr{}, "fi_cq_attr": cqAttr{}, "fi_cq_err_entry": errorEntry{}, "fi_cq_msg_entry": Completion{},
		"iovec": iovec{}, "fi_rma_iov": rmaIovec{}, "fi_msg_rma": rmaMessage{},
	}
	theirs := map[string]any{
		"fi_info": info{}, "fi_tx_attr": txAttr{}, "fi_rx_attr": rxAttr{}, "fi_ep_attr": epAttr{},
		"fi_domain_attr": domainAttr{}, "fi_fabric_attr": fabricAttr{}, "fid": fid{}, "fi_ops": fidOps{},
		"fid_fabric": fabricObject{}, "fi_ops_fabric": fabricOps{}, "fid_domain": domainObject{}, "fi_ops_domain": domainOps{},
		"fid_mr": mrObject{}, "fi_ops_mr": mrOps{}, "fid_av": avObject{}, "fi_ops_av": avOps{}, "fid_cq": cqObject{},
		"fi_ops_cq": cqOps{}, "fid_ep": endpointObject{}, "fi_ops_cm": cmOps{}, "fi_ops_msg": msgOps{}, "fi_ops_rma": rmaOps{},
	}
	for name, value := range ours {
		assert("sizeof(struct %s) <= %d", name, reflect.TypeOf(value).Size())
		theirs[name] = value
	}
	for name, value := range theirs {
		for field := range reflect.TypeOf(value).Fields() {
			member := field.Tag.Get("c")
			if field.Anonymous {
				member = "fid"
			} else if field.Name == "_" {
				continue
			}
			assert("offsetof(struct %s, %s) == %d", name, member, field.Offset)
			assert("sizeof(((struct %s *)0)->%s) == %d", name, member, field.Type.Size())
		}
	}
	for name, value := range map[string]uint64{
		"sizeof(struct fi_cq_msg_entry)": uint64(unsafe.Sizeof(Completion{})), "sizeof(struct fi_context2)": ContextSize,
		"FI_VERSION(1, 11)": apiVersion, "FI_MSG": capMsg, "FI_RMA": capRMA, "FI_READ": flagRead, "FI_WRITE": flagWrite,
		"FI_RECV": flagRecv, "FI_SEND": flagSend, "FI_REMOTE_READ": flagRemoteRead, "FI_REMOTE_WRITE": flagRemoteWrite,
		"FI_COMPLETION": flagCompletion, "FI_DELIVERY_COMPLETE": deliveryComplete, "FI_CONTEXT": modeContext,
		"FI_CONTEXT2": modeContext2, "FI_ORDER_SAS": orderSAS, "FI_MR_LOCAL": mrLocal, "FI_MR_VIRT_ADDR": mrVirtAddr,
		"FI_MR_ALLOCATED": mrAllocated, "FI_MR_PROV_KEY": mrProvKey, "FI_MR_ENDPOINT": mrEndpoint, "FI_EP_RDM": epRDM,
		"FI_THREAD_DOMAIN": threadDomain, "FI_RM_ENABLED": rmEnabled, "FI_SOCKADDR_IN6": formatIPv6,
		"FI_CQ_FORMAT_MSG": cqFormatMsg, "FI_WAIT_NONE": waitNone, "FI_WAIT_FD": waitFD, "FI_GETWAIT": controlGetWait,
		"FI_ENABLE": controlEnable, "FI_EAGAIN": errAgain, "FI_ENODATA": errNoData, "FI_EAVAIL": errAvailable,
		"FI_ADDR_UNSPEC": anyAddress, "FI_REMOTE_COMM": capRemoteComm,
	} {
		assert("%s == %dULL", name, value)
	}
	if out, err := compile(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
