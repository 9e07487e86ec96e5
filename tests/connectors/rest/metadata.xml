<?xml version="1.0" encoding="utf-8"?>
<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">
  <edmx:DataServices>
    <Schema Namespace="Shop.Model" Alias="shop" xmlns="http://docs.oasis-open.org/odata/ns/edm">
      <EnumType Name="Status"><Member Name="Open"/><Member Name="Paid"/></EnumType>
      <TypeDefinition Name="Money" UnderlyingType="Edm.Decimal" Precision="12" Scale="2"/>
      <ComplexType Name="Address">
        <Property Name="zip" Type="Edm.String"/>
        <Property Name="former" Type="shop.Address"/>
      </ComplexType>
      <EntityType Name="Entity" Abstract="true">
        <Key><PropertyRef Name="id"/></Key>
        <Property Name="id" Type="Edm.Int64" Nullable="false"/>
      </EntityType>
      <EntityType Name="Company">
        <Key><PropertyRef Name="name"/></Key>
        <Property Name="name" Type="Edm.String" Nullable="false"/>
        <NavigationProperty Name="customers" Type="Collection(shop.Customer)" ContainsTarget="true"/>
      </EntityType>
      <EntityType Name="Customer" BaseType="shop.Entity">
        <Annotation Term="Org.OData.Core.V1.Description" String="Who buys"/>
        <Property Name="name" Type="Edm.String">
          <Annotation Term="Org.OData.Core.V1.Description" String="As invoiced"/>
        </Property>
        <Property Name="address" Type="Shop.Model.Address"/>
        <Property Name="photo" Type="Edm.Stream"/>
        <NavigationProperty Name="orders" Type="Collection(shop.Order)">
          <ReferentialConstraint Property="id" ReferencedProperty="buyer"/>
        </NavigationProperty>
      </EntityType>
      <EntityType Name="Order" BaseType="Shop.Model.Entity">
        <Property Name="buyer" Type="Edm.Int32"/>
        <Property Name="code" Type="Edm.String"/>
        <Property Name="ref" Type="Edm.Guid"/>
        <Property Name="status" Type="shop.Status"/>
        <Property Name="total" Type="Edm.Decimal" Scale="Variable"/>
        <Property Name="tax" Type="shop.Money"/>
        <Property Name="weight" Type="Edm.Double"/>
        <Property Name="rush" Type="Edm.Boolean"/>
        <Property Name="due" Type="Edm.Date"/>
        <Property Name="slot" Type="Edm.TimeOfDay"/>
        <Property Name="changed" Type="Edm.DateTimeOffset"/>
        <Property Name="seal" Type="Edm.Binary"/>
        <Property Name="stops" Type="Collection(shop.Address)"/>
        <NavigationProperty Name="customer" Type="shop.Customer">
          <ReferentialConstraint Property="buyer" ReferencedProperty="id"/>
        </NavigationProperty>
      </EntityType>
    </Schema>
    <Schema Namespace="Default" xmlns="http://docs.oasis-open.org/odata/ns/edm">
      <EntityContainer Name="Container">
        <EntitySet Name="companies" EntityType="shop.Company"/>
        <EntitySet Name="customers" EntityType="shop.Customer"/>
        <EntitySet Name="prospects" EntityType="shop.Customer"/>
        <EntitySet Name="orders" EntityType="Shop.Model.Order">
          <NavigationPropertyBinding Path="customer" Target="customers"/>
        </EntitySet>
      </EntityContainer>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>
