//go:build !linux

package pmi

func drainErrors() {}
