apiVersion: v2
name: hooks
description: A chart with every kind of hook, for helm.sh
version: 1.0.0
